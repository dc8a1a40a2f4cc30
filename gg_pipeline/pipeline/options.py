"""The choices for one run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    """The choices for one run.

    Attributes:
        drivers: Whose new files to admit; None for everyone's. A run that is limited in this way
            also defers peer inputs, so that other drivers' rows do not change.
        newcomers: Also admit drivers who appear for the first time in a shared file.
        required: Drivers named by the user. It is an error if one has never had recordings.
        refit: Fit a new reference even if the one in force could be kept.
        confirm_removals: Accept inputs that are missing, damaged or smaller than they were.
        reports: Render the pages after publishing.
        scheduler: The address of a Dask scheduler, in place of the setting.
    """

    drivers: frozenset[str] | None = None
    newcomers: bool = False
    required: frozenset[str] = frozenset()
    refit: bool = False
    confirm_removals: bool = False
    reports: bool = True
    scheduler: str | None = None

    def includes_driver(self, driver_id: str | None) -> bool:
        """Return whether `driver_id` is within the run's limit."""
        return self.drivers is None or driver_id in self.drivers

    @property
    def admits_nobody(self) -> bool:
        """Whether the run works from the stored rows alone."""
        return self.drivers == frozenset() and not self.newcomers


STORED_ROWS_ONLY = RunOptions(drivers=frozenset())
