"""Users' text in CSV cells, kept from becoming a spreadsheet formula."""

import re

# Text that already starts with apostrophes gets one more, so that reading back is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def safe_cell(text: str) -> str:
    """Puts an apostrophe, the spreadsheets' mark for plain text, before anything like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """The inverse of `safe_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
