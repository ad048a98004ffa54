import os
from pathlib import Path


def shown_path(path: str, folder: Path) -> str:
    normal = Path(os.path.normpath(path))  # so that `..` cannot pass for a path inside the folder
    return str(normal.relative_to(folder)) if normal.is_relative_to(folder) else path
