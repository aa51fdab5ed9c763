"""One call of each tool, in an order that works. `/videos` stands for the library's folder.

A value in angle brackets is that key of the last reply that had it.
"""

import json

SOURCE, ENCODE = "/videos/source.mp4", "/videos/crf30.mp4"
PAIR = {"reference": SOURCE, "distorted": ENCODE}
SIZE = {"width": 320, "height": 180}
QUICK = {"src": SOURCE, "preset": "ultrafast"}
TABLE = {"features": "/videos/ratings.csv", "split": "all"}
PLAN = {
    "segments": [
        {"scene_id": "source#1", "operations": [{"op": "fade", "mode": "in", "duration": 0.25}]},
        {"scene_id": "source#0", "transition_in": {"type": "dissolve", "duration": 0.25}},
    ]
}
EXAMPLES = {
    "probe_media": {"path": "/videos"},
    "vmaf_score": {"ref": "/videos/source.yuv", "dis": "/videos/crf30.yuv", **SIZE}
    | {"pixfmt": "420", "bitdepth": 8},
    "compute_vmaf": {"reference_path": "/videos/source.yuv", "distorted_path": "/videos/crf30.yuv"}
    | SIZE,
    "compare_encodes": {"reference": SOURCE, "encodes": ["/videos/crf22.mp4", ENCODE]},
    "vmaf_score_encoded": {"reference_encoded": SOURCE, "distorted_encoded": ENCODE},
    "get_report": {"report_id": "<report_id>", "view": "worst"},
    "describe_worst_frames": {"report_id": "<report_id>", "n": 2},
    "view_frame": {"report_id": "<report_id>"},
    "list_reports": {"path": ENCODE, "since": "7d"},
    "check_delivery": {"masters": [SOURCE], "encodes": ["/videos/crf22.mp4", "/videos/crf38.mp4"]}
    | {"rules": ["as_played>=85"]},
    "run_benchmark": {},
    "list_models": {},
    "describe_model": {"name": "vmaf_v0.6.1"},
    "list_features": {},
    "list_extractors": {},
    "list_backends": {},
    "probe_backend": {"backend": "cpu"},
    "vmaf_version": {},
    "tune_video": QUICK | {"output": "/videos/tuned.mp4", "rules": ["worst_second>=85"]},
    "run_compare": QUICK | {"target_vmaf": 93, "encoders": "av1", "output": "/videos/small.mp4"},
    "run_ladder": QUICK | {"resolutions": "320x180,160x90", "target_vmafs": "90,60"},
    "run_tune_per_shot": QUICK | {"target_vmaf": 90},
    "vmaf_per_shot": {"reference": SOURCE},
    "vmaf_roi": {"reference": SOURCE, "frame": 0},
    "vmaf_bench": {"resolution": "576x324", "frames": 2},
    "vmaf_vpl": {"ref": SOURCE, "dis": ENCODE, "fallback": True},
    "eval_model_on_split": {"model": "/videos/first.onnx"} | TABLE,
    "compare_models": {"models": ["/videos/first.onnx", "/videos/second.onnx"]} | TABLE,
    "fit_model": {"features": "/videos/ratings.csv", "output": "/videos/fitted.onnx"},
    "extract_features": {"pairs": [PAIR | {"mos": 3.5}]},
    "submit_job": PAIR,
    "get_job": {"job_id": "<job_id>", "wait": 50},
    "cancel_job": {"job_id": "<job_id>"},
    "list_jobs": {"status_filter": ["COMPLETED"]},
    "vmaf_score_remote": PAIR,
    "analyze_video": {"path": SOURCE},
    "export_analysis": {"source": SOURCE, "output_path": "/videos/analysis.json"},
    "import_analysis": {"path": "/videos/analysis.json"},
    "build_catalog": {},
    "scene_keyframes": {"scene_ids": ["source#1"]},
    "scene_transcripts": {"scene_ids": ["source#1"]},
    "validate_edit": {"plan": PLAN},
    "repair_edit": {"plan": PLAN},
    "run_edit": {"plan": PLAN, "output_path": "/videos/cut.mp4"},
}


def filled(arguments, folder, earlier):
    text = json.dumps(arguments).replace("/videos", folder.as_posix())
    for key in ("report_id", "job_id"):
        text = text.replace(f"<{key}>", earlier.get(key, ""))
    return json.loads(text)
