"""Map any driver id to a safe file name that depends on that id alone."""

import hashlib
import re
import unicodedata

_MAX_STEM_LENGTH = 48
# Lower case only, since many file systems ignore case. Windows reserves the device names.
_SAFE_STEM = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9]+([_-][a-z0-9]+)*")


def page_name(driver_id: str) -> str:
    """Return the file name of a driver's page.

    The stem is `driver_id` if that is safe, else its letters and digits, two hyphens and a hash.
    """
    if len(driver_id) <= _MAX_STEM_LENGTH and _SAFE_STEM.fullmatch(driver_id):
        return f"{driver_id}.html"
    ascii_text = unicodedata.normalize("NFKD", driver_id).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[A-Za-z0-9]+", ascii_text))[:_MAX_STEM_LENGTH] or "driver"
    digest = hashlib.blake2b(driver_id.encode(errors="surrogatepass"), digest_size=8)
    return f"{slug}--{digest.hexdigest()}.html"
