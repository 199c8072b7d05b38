"""Names that the command line offers. It imports nothing, since `--help` needs it."""

EXPORT_FORMS = (
    *("folders", "xlsx", "parquet", "label-studio"),
    *("megadetector", "camtrap-dp", "xmp", "onnx"),
)
