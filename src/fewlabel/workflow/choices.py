"""Names that the command line offers. It imports nothing, since `--help` needs it."""

METHODS = ("auto", "sthp", "hp", "cospace")
EXPORT_FORMS = ("folders", "label-studio", "onnx")
