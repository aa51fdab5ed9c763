-- Format version 1, which every release must open. Never edit this file.
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'PENDING',
    files TEXT NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    runner TEXT,
    node TEXT NOT NULL DEFAULT '',
    attempts INTEGER NOT NULL DEFAULT 0,
    progress REAL DEFAULT 0,
    seconds_left REAL,
    stage TEXT NOT NULL DEFAULT '',
    final_score REAL,
    error TEXT NOT NULL DEFAULT '',
    error_code TEXT NOT NULL DEFAULT '',
    hint TEXT NOT NULL DEFAULT '',
    request TEXT NOT NULL
);
CREATE INDEX jobs_by_status ON jobs (status, number);
CREATE TABLE results (id TEXT PRIMARY KEY, data TEXT NOT NULL, images TEXT NOT NULL);
PRAGMA user_version = 1;
INSERT INTO jobs (id, status, files, created_at, updated_at, final_score, request) VALUES (
    'first', 'COMPLETED', '["/videos/a.mp4", "/videos/b.mp4"]', 1, 2, 81.5,
    '{"tool": "vmaf_score_encoded", "arguments": {"reference_encoded": "/videos/a.mp4", "distorted_encoded": "/videos/b.mp4"}, "access": {"read_roots": ["/videos"], "write_roots": [], "trusted": false, "folder": "/"}, "scoring": {"reference": "/videos/a.mp4", "distorted": "/videos/b.mp4", "model": "", "backend": ""}}'
);
INSERT INTO results VALUES ('first', '{"report_id": "0123456789abcdef", "warnings": []}', '[]');
