"""An alert's hours as people would say them."""

from collections import defaultdict

from streamuncertain.alerts.schedule import Schedule

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def spoken_hours(schedule: Schedule) -> str:
    """Such as "22:00–06:00 on Mon, Tue; 23:30–06:00 on Fri (Europe/London)"."""
    days = defaultdict[str, list[str]](list)
    for weekday, *ends_s in schedule.spans:
        hours = "–".join(f"{each // 3600 % 24:02}:{each // 60 % 60:02}" for each in ends_s)
        days[hours.replace("00:00–00:00", "the whole day")].append(_DAYS[weekday])
    parts = (
        hours if len(names) == len(_DAYS) else f"{hours} on {', '.join(names)}"
        for hours, names in days.items()
    )
    return f"{'; '.join(parts)} ({schedule.zone})"
