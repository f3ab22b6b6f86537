"""When a read connector looks at its source again."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, model_validator

from nyc_flows.errors import suggest
from nyc_flows.spec.base import Spec, mistake

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_CRON_FIELD = r"(\*|\w+(-\w+)?)(/\d+|#\d)?"


class Cron(Spec):
    cron: str
    timezone: str = "UTC"

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        fields = self.cron.split()
        if len(fields) != 5 or not all(re.fullmatch(f"{_CRON_FIELD}(,{_CRON_FIELD})*", f) for f in fields):
            raise mistake(f"'{self.cron}' is not a cron schedule of five fields, such as \"0 6 * * *\".", "cron")
        for field, highest in zip(fields, (59, 23, 31, 12, 7), strict=True):
            if any(int(number) > highest for number in re.findall(r"(?<![/\d])\d+", field)):
                raise mistake(f"'{field}' in the cron schedule is above {highest}.", "cron")
        if self.timezone != "UTC" and self.timezone not in (zones := available_timezones()):
            raise mistake(f"Unknown time zone '{self.timezone}'.{suggest(self.timezone, zones)}", "timezone")
        return self


def parse_duration(text: str) -> timedelta | None:
    match = re.fullmatch(r"(\d{1,6}) ?([smhd])", text)
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None


def _parse(value: Any) -> Any:
    if isinstance(value, dict | Cron | timedelta) or value == "manual":
        return value
    interval = parse_duration(str(value))
    if interval is None:
        raise mistake(f"Cannot read the refresh '{value}'. Write it as 15m, 1h, 1d, manual or {{cron: ...}}.")
    if interval < timedelta(minutes=1):
        raise mistake("The shortest refresh is 1m.")
    return interval


Refresh = Annotated[timedelta | Literal["manual"] | Cron, BeforeValidator(_parse, json_schema_input_type=str | Cron)]
