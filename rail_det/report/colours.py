"""One colour for each class, everywhere. They stay apart for colour-blind readers."""

COLOURS = {"mast": "#d55e00", "tension_rod": "#0072b2", "signal": "#b5529b", "relay_cabinet": "#009e73"}
STATUS_COLOURS = {
    "missing": "#c62828",
    "new": "#0072b2",
    "moved": "#e69f00",
    "not_observed": "#6b7785",
    "matched": "#7fb89a",
}
