"""Names that the command line smoothed_anchors. It imports nothing, since `--help` needs it."""

METHODS = ("auto", "sthp", "hp", "cospace")
DETAILS = ("auto", "frame", "fine")
USUAL_CONTENDERS = (
    *("auto", "sthp", "hp", "sthp-raw", "hp-raw"),
    *("probe", "svm", "1-nn", "lgc", "self-training"),
)
COMPARATORS = ("agr", "agrl", "lgc-raw", "ggmc", "lapsvm1", "lapsvm2", "lapsvm3", "ssdrb", "drb")
CONTENDERS = (*USUAL_CONTENDERS, "cospace", *COMPARATORS)
