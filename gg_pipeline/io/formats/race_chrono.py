"""RaceChrono's CSV export, version 3.

The general rules cover its preamble, unit row and repeated headings: the first `speed` column is
the GPS receiver's. Its lateral acceleration is positive in a left turn, as `lateral_g` is.
"""

from gg_pipeline.io.dialects import Dialect

FORMAT = Dialect("RaceChrono", ({"fragmentid", "lapnumber"},))
