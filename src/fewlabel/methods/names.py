"""Names that the command line offers. It imports nothing, since `--help` needs it."""

METHODS = ("auto", "sthp", "hp", "cospace")
DETAILS = ("auto", "frame", "fine")
CONTENDERS = (
    *("auto", "sthp", "hp", "sthp-raw", "hp-raw", "cospace"),
    *("probe", "svm", "1-nn", "lgc", "self-training"),
)
