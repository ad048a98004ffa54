"""The Files panel, its editor, and the ways to a file, in the whole product."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.images import png
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.product import wait_until

CART = "".join(f"def step_{number}():\r\n    return {number}\r\n" for number in range(1, 101))
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'


class Files:
    def __init__(self, shell):
        self.shell, self.page = shell, shell.page
        self.panel = shell.page.get_by_role("tabpanel", name="Files")
        self.text = self.panel.locator(".ace_text-layer")
        self.notice = self.panel.get_by_role("alert")
        self.title = self.panel.locator(".opened .top h2")

    def open(self, path, line=None):
        self.page.evaluate(
            "detail => document.dispatchEvent(new CustomEvent('open-file', {detail}))",
            {"path": str(path), "line": line},
        )

    def find(self, typed, first):
        self.page.keyboard.press("Control+k")
        self.page.keyboard.type(typed)
        expect(self.shell.dialog.get_by_role("option", selected=True)).to_contain_text(first)
        self.page.keyboard.press("Enter")

    def entry(self, name):
        return self.panel.get_by_role("treeitem", name=name, exact=True)

    def type(self, text):
        expect(self.panel.locator(".ace_text-input")).to_be_focused()
        self.page.keyboard.insert_text(text)
        expect(self.text).to_contain_text(text)

    def saved(self):
        expect(self.panel.locator("[data-standing]")).to_have_text("Saved")

    def is_at(self, path, line):
        expect(self.title).to_have_text(path)
        expect(self.panel.locator(".ace_gutter-active-line")).to_have_text(str(line))
        expect(self.panel.locator(".sought-line")).to_be_in_viewport()


def fill(folder):
    files = {
        "src/cart.py": CART.encode(),
        "src/deep/tax.js": b"export const rate = 0.2;\n",
        "docs/guide.md": b"# Guide\n\n![dot](dot.png) [cart](../src/cart.py#L9) <b>bare</b>\n",
        "docs/dot.png": png(),
        "docs/logo.svg": SVG.encode(),
        "old.txt": b"Gr\xfcn\n",
        "odd\r\n-name": b"odd\n",
        "build/out.txt": b"built\n",
        ".gitignore": b"build/\n",
    }
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def rewrite(file, text):
    """In one step, so that the page never reads half of it."""
    file.with_suffix(".new").write_bytes(text.encode())
    file.with_suffix(".new").replace(file)


@pytest.fixture
def folder(site, shell):
    return fill(site.folder_of(shell.chat_id))


def test_files_are_reached_from_an_answer_the_tree_and_the_palette(site, shell, folder):
    page, files = shell.page, Files(shell)
    site.parts["Look"] = steps(
        ToolUse("Read", {"file_path": str(folder / "src/deep/tax.js")}),
        Text(f"It is in `src/cart.py:150`, tax.js:1 and {folder}/src/cart.py:20."),
    )
    shell.send("Look")
    shell.wait_for_answer("It is in")
    assert not page.evaluate("window.ace")
    shell.log.get_by_role("link", name="src/cart.py:150").click()
    files.is_at("src/cart.py", 150)
    expect(files.text.locator(".ace_keyword").first).to_be_attached()
    expect(files.entry("cart.py")).to_have_attribute("aria-selected", "true")
    in_editor = files.panel.get_by_role("link", name="Open in my editor")
    expect(in_editor).to_have_attribute("href", f"vscode://file{folder}/src/cart.py:150")
    files.panel.get_by_label("My editor").select_option("Zed")
    files.panel.get_by_label("SSH host").fill("me@box")
    shell.log.get_by_role("link", name="tax.js:1").click()
    files.is_at("src/deep/tax.js", 1)
    shell.log.get_by_role("link", name="src/cart.py:20").click()
    files.is_at("src/cart.py", 20)
    page.reload()
    expect(in_editor).to_have_attribute("href", f"zed://ssh/me@box{folder}/src/cart.py:20")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    shell.button("Copy path").click()
    wait_until(lambda: page.evaluate("navigator.clipboard.readText()") == "src/cart.py", "a copy")
    shell.log.locator(".fold > summary").click()
    shell.log.locator(".tool > summary").get_by_text("src/deep/tax.js").click()
    # The keyboard's way is inside the row.
    expect(shell.log.locator(".tool .detail a[href]")).to_have_text("src/deep/tax.js")
    expect(files.text).to_contain_text("rate = 0.2")

    # The tree, by keyboard, and as the files change.
    expect(files.entry("tax.js")).to_have_attribute("aria-selected", "true")
    files.panel.get_by_label("Filter files").press("ArrowDown")
    for key in ("Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(files.entry("out.txt").get_by_title("Ignored by git")).to_be_visible()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(files.text).to_have_text("built")
    (folder / "build/out.txt").write_text("again\n")
    (folder / "build/new.txt").touch()
    expect(files.text).to_have_text("again")
    expect(files.entry("new.txt")).to_be_visible()
    files.entry("odd -name").click()
    expect(files.text).to_have_text("odd")
    files.entry("old.txt").click()
    expect(files.notice).to_contain_text("not UTF-8", use_inner_text=True)
    expect(files.panel.locator(".ace_text-input")).not_to_be_editable()
    files.open("../shop/README.md")
    expect(files.notice).to_contain_text("outside the worktree")

    # Markdown and pictures, from the filter.
    files.panel.get_by_label("Filter files").fill("doc GUI")
    page.keyboard.press("Enter")
    expect(files.panel.get_by_role("heading", name="Guide", exact=True)).to_be_visible()
    expect(files.panel.locator(".prose")).to_contain_text("<b>bare</b>")
    expect(files.panel.get_by_alt_text("dot")).not_to_have_js_property("naturalWidth", 0)
    files.panel.get_by_role("link", name="cart").click()
    files.is_at("src/cart.py", 9)
    files.open(folder / "docs/logo.svg")
    picture = files.panel.get_by_alt_text("docs/logo.svg")
    expect(picture).to_have_js_property("naturalWidth", 9)
    served = page.request.get(picture.evaluate("image => image.src"))
    assert served.headers["content-security-policy"].startswith("sandbox;")
    assert served.headers["content-disposition"] == "attachment"
    assert page.request.get(served.url.replace("logo.svg", "guide.md")).status == 422

    files.find("step_77(", "src/cart.py:153")
    files.is_at("src/cart.py", 153)
    # From inside the editor, too.
    files.find("deep tax:1", "tax.js src/deep")
    files.is_at("src/deep/tax.js", 1)


@pytest.mark.firefox
def test_an_edit_outlasts_everything_and_is_saved_over_nobodys_work(site, shell, folder):
    page, files, cart = shell.page, Files(shell), folder / "src/cart.py"
    files.open("src/cart.py", 2)
    files.type("mine = ")
    files.open("src/deep/tax.js", 1)
    files.is_at("src/deep/tax.js", 1)
    files.panel.get_by_role("group", name="Not saved").get_by_role("button").click()
    expect(files.text).to_contain_text("mine = return 1")
    page.reload()
    expect(files.text).to_contain_text("mine = return 1")
    assert "mine" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")

    other = Files(shell.another_tab())
    expect(other.panel).to_be_visible()
    other.open("src/cart.py", 4)
    other.type("also = ")
    expect(other.text).to_contain_text("mine = return 1")
    expect(files.text).to_contain_text("also = return 2")

    rewrite(cart, CART.replace("step_5(", "theirs("))
    expect(other.notice).to_contain_text("has changed since", use_inner_text=True)
    other.page.keyboard.press("Control+s")
    expect(other.panel.locator("[data-standing]")).to_have_text("Not saved")
    other.shell.button("Merge both").click()
    other.shell.button("Save").click()
    other.saved()
    other.page.close()
    both = CART.replace("step_5(", "theirs(").replace("return 1\r", "mine = return 1\r")
    assert cart.read_bytes() == both.replace("return 2\r", "also = return 2\r").encode()
    expect(files.text).to_contain_text("theirs(")
    expect(files.panel.get_by_role("group", name="Not saved")).to_be_hidden()

    files.open("src/cart.py", 1)
    files.is_at("src/cart.py", 1)
    files.type("last ")
    cart.unlink()
    shell.button("Save it again").click()
    files.saved()
    assert cart.read_bytes().startswith(b"last def step_1():\r\n")


def test_all_is_read_again_once_the_host_answers_again(shell, folder):
    page, files, refusal = shell.page, Files(shell), {"code": "worktree_gone", "message": "Away"}
    expect(shell.composer).to_be_focused()
    page.keyboard.press("Control+Shift+F")
    expect(files.panel.get_by_label("Filter files")).to_be_focused()
    files.open("src/deep/tax.js", 1)
    files.is_at("src/deep/tax.js", 1)
    with page.expect_response(re.compile(r"stamps.*tax\.js")):
        pass
    page.route(
        asking := re.compile(r"/file(s/stamps)?\?"), lambda r: r.fulfill(status=409, json=refusal)
    )
    files.open("src/deep/tax.js", 1)
    expect(files.notice).to_contain_text("Away")
    expect(files.panel.locator("[data-trouble]")).to_have_text("Away")
    page.unroute(asking)
    expect(files.text).to_be_visible()


def test_the_api_saves_once_and_lets_one_of_several_saves_win(site):
    chat = site.new_chat()
    worktree, file = site.get(f"/chats/{chat}")["worktree"], site.folder_of(chat) / "README.md"
    api, route = site.product.api, f"/worktrees/{worktree}/file?path=README.md"
    version = site.get(route)["version"]

    def save(number):
        body = {"text": f"Secret {number}\n", "version": version, "op_id": f"save-{number}"}
        return api.put(route, json=body)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(save, range(4)))
    [winner] = [number for number, answer in enumerate(answers) if answer.is_success]
    refusals = [(each.status_code, each.json()["code"]) for each in answers if each.is_error]
    assert refusals == [(409, "file_changed")] * 3
    assert file.read_text() == f"Secret {winner}\n"
    assert site.get(route)["version"] == answers[winner].json()["version"]
    assert save(winner).content == answers[winner].content
    recorded = site.get(f"/operations/save-{winner}")
    assert recorded["path"] == "README.md"
    assert "Secret" not in str(recorded)

    for path, status in {"../x": 422, "nothing": 404, "a%00b": 422, "": 422}.items():
        assert api.get(route.replace("README.md", path)).status_code == status
    for text, status in {"a\0": 422, "x" * 2_100_000: 413}.items():
        assert api.put(route, json={"text": text, "version": ""}).status_code == status


def test_a_plain_folder_is_edited_even_where_the_browser_keeps_nothing(site, open_shell, tmp_path):
    folder = fill(tmp_path / "plain")
    [worktree] = site.post("/repos", path=str(folder))["worktrees"]
    chats = [
        site.post("/chats", worktree=worktree["id"], agent="claude")["id"],
        site.new_chat("Git"),
    ]
    site.product.api.patch(f"/chats/{chats[0]}", json={"title": "Plain"})
    refuse = (
        "IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') }"
    )
    shell = open_shell(chats[0], lambda page: page.add_init_script(refuse))
    files, tax = Files(shell), folder / "src/deep/tax.js"
    tax.write_text("export const rate = 0.3;\n")
    files.find("RATE = 0.3", "src/deep/tax.js:1")
    files.is_at("src/deep/tax.js", 1)
    files.type("// Mine ")
    expect(files.notice).to_contain_text("cannot keep your text", use_inner_text=True)
    shell.go_to_chat("Git")
    expect(files.entry("README.md")).to_be_visible()
    shell.go_to_chat("Plain")
    expect(files.text).to_contain_text("// Mine export")

    rewrite(tax, "theirs\n")
    shell.button("Discard mine").click()
    expect(files.text).to_have_text("theirs")
    shell.page.keyboard.press("Control+z")
    expect(files.text).to_contain_text("// Mine export")
    rewrite(tax, "theirs again\n")
    shell.button("Overwrite it").click()
    files.saved()
    assert tax.read_text() == "// Mine export const rate = 0.3;\n"
