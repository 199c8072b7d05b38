"""Names that the command line offers. It imports nothing, since `--help` needs it."""

METHODS = ("auto", "sthp", "hp", "cospace")
EXPORT_FORMS = ("folders", "label-studio", "onnx")
CONTENDERS = (
    *("auto", "sthp", "hp", "sthp-raw", "hp-raw", "cospace"),
    *("probe", "svm", "1-nn", "lgc", "self-training"),
)
