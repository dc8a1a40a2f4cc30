"""Format numbers, dates and messages for the pages."""

from datetime import UTC, date, datetime

from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S

_UNKNOWN = "–"
_FIRST_KNOWN_YEAR = datetime.fromtimestamp(UNDATED_BEFORE_S, UTC).year


def format_number(value: float | None, decimals: int = 0) -> str:
    """Format a number with thousands separators, and None as a dash."""
    return _UNKNOWN if value is None else f"{value:z,.{decimals}f}"


def format_percent(share: float | None, decimals: int = 0) -> str:
    """Format a share as a percentage. A positive share is never shown as 0%."""
    if share is None:
        return _UNKNOWN
    resolution = 10 ** -(decimals + 2)
    return f"<{resolution:.{decimals}%}" if 0 < share <= resolution / 2 else f"{share:.{decimals}%}"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in `1 trip` or `1,200 trips`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_p_value(p_value: float | None) -> str:
    """Format a p-value with three decimals."""
    return "<0.001" if p_value is not None and p_value < 0.001 else format_number(p_value, 3)


def format_date(day: date) -> str:
    """Format a date as `8 Mar 2023`."""
    return f"{day.day} {day:%b %Y}"


def format_date_range(first: date, last: date) -> str:
    """Format two dates as `8 Mar to 17 Apr 2023`, or as one date if they are equal."""
    if format_date(first) == format_date(last):
        return format_date(last)
    start = f"{first.day} {first:%b}" if first.year == last.year else format_date(first)
    return f"{start} to {format_date(last)}"


def format_local_time(local_time: datetime, time_format: str = "%H:%M") -> str:
    """Format a time as `Wed 8 Mar 2023, 14:38`, unless it is an undated recording's placeholder."""
    if local_time.year < _FIRST_KNOWN_YEAR:
        return "Date unknown"
    return f"{local_time:%a} {format_date(local_time)}, {local_time:{time_format}}"
