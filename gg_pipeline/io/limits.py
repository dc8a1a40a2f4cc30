"""Size limits of the readers. Input past a limit is rejected before it is parsed."""

FILE_BYTES = 64 * 2**30
LINE_BYTES = 256 * 2**10
COLUMNS = 2_000
TITLE_LINES = 100
NESTING_DEPTH = 32

EXPANSION_RATIO = 100
FREE_EXPANSION_BYTES = 4 * 2**20
ARCHIVE_MEMBERS = 10_000
ARCHIVE_DEPTH = 2

# Workbooks, JSON documents and side tables are loaded whole; every other format streams.
WORKBOOK_BYTES = 256 * 2**20
SHEET_CELLS = 8_000_000
JSON_DOCUMENT_BYTES = 128 * 2**20
SMALL_TABLE_BYTES = 64 * 2**20

BLOCK_BYTES = 8 * 2**20
BATCH_ROWS = 500_000
