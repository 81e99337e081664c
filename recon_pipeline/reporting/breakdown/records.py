"""What a breakdown finds."""

import msgspec

from recon_pipeline.stats.estimates import Estimate, percent


class Group(msgspec.Struct):
    value: str | None
    runs: int
    labelled: int
    wrong: int
    accuracy: Estimate | None
    no_accuracy_because: str | None


class FieldFigures(msgspec.Struct):
    field: str
    compared: int
    wrong: int
    accuracy: Estimate
    """Among the compared."""


class WeakSpot(msgspec.Struct):
    id: str
    where: str
    """It quotes the user's data, and so stays out of alerts and of Dagster."""
    runs: int
    labelled: int
    wrong: int
    labelled_elsewhere: int
    wrong_elsewhere: int
    accuracy: Estimate | None
    elsewhere: Estimate | None
    examples: list[str]
    """The ids of its latest wrong runs, each of another group."""
    run_ids: list[str]
    """All its `runs`."""

    @property
    def evidence(self) -> str:
        here, elsewhere = percent(self.wrong / self.labelled), percent(self.wrong_elsewhere / self.labelled_elsewhere)
        return f"{self.wrong:,} of {self.labelled:,} with truth are wrong ({here}), against {elsewhere} elsewhere"


class Causes(msgspec.Struct):
    """Of a contract's runs, or of one release's."""

    runs: int
    looked_at: int
    """Fewer than `runs` where it rests on a sample, or some are erased. All its counts are of these."""
    weak_spots: list[WeakSpot]
    fields: list[FieldFigures]
    no_spot_because: str | None


class ContractCauses(msgspec.Struct):
    overall: Causes
    worse_releases: dict[str, Causes]
    """What sets apart the wrong runs of each release that is worse and still runs."""

    @property
    def all_spots(self) -> list[WeakSpot]:
        return [spot for causes in (self.overall, *self.worse_releases.values()) for spot in causes.weak_spots]
