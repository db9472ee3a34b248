"""Download, cache, export and run models. Importing this package disables onnxruntime's and the hub's telemetry."""

import os
import sys

# Each library reads its variable once, on import. If the caller has already imported one, it is disabled directly.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
if _onnxruntime := sys.modules.get("onnxruntime"):
    _onnxruntime.disable_telemetry_events()
if _hub_constants := sys.modules.get("huggingface_hub.constants"):
    vars(_hub_constants)["HF_HUB_DISABLE_TELEMETRY"] = True
