import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text or bytes to a file in a new working folder, and give its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


SAVINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "padding": lambda text: text.replace(",", ", "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n") + ",,,\n",
    "title": lambda text: "Results of the second study\n\n" + text,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "fenced": lambda text: f"```csv\n{text}```\n",
    "no last newline": lambda text: text[:-1],
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
}


@pytest.fixture(params=SAVINGS)
def resaved(request):
    """Turn clean CSV text into one of the forms in which people and spreadsheets save it."""
    return SAVINGS[request.param]
