import os

ODD_FILES = {
    "-rf": "dash\n",
    ":(top)magic": "colon\n",
    "star*.txt": "star\n",
    'tab\tand "quote"\nand break': "controls\n",
    "日本語/über grüße.md": "scripts\n",
    os.fsdecode(b"latin-\xe9.txt"): b"caf\xe9\n",
    "crlf.txt": b"one\r\ntwo\r\n",
}
