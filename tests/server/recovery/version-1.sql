-- Written by f7f77ae, and dumped with `sqlite3 .dump` after `kill -9`.
-- It has a passed, a failed, an interrupted and a queued run, and a schedule. Every later version must
-- open it, so it never changes.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE visor_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO visor_migrations VALUES(1,'runs','2026-12-29 23:44:47',1,X'51d3540877c92cf388fd1ba1ebf70de2197c46aba38ab0fca649e20f5295d18cb0e491bb39672a9d9f30db843cf55e13',3802090);
CREATE TABLE visor_runs (
    id TEXT PRIMARY KEY,
    event TEXT NOT NULL,
    source TEXT NOT NULL,
    fingerprint TEXT,
    status TEXT NOT NULL DEFAULT 'queued',
    attempts BIGINT NOT NULL DEFAULT 0,
    handed_back BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    scheduled_for BIGINT,
    started_at BIGINT,
    finished_at BIGINT,
    error TEXT,
    result TEXT
);
INSERT INTO visor_runs VALUES('01MB232BMJRT9T83Z20VBBCKWH','webhook_received','/hook','Vf82FBHyXhUX2E9b+AB7tjE7nYzJwJ1gPqG47d6eifs','passed',1,0,1798587887255,NULL,1798587887277,1798587887318,NULL,replace('{\n  "hook": [\n    {\n      "checkName": "hook",\n      "content": "",\n      "group": "hook",\n      "output": {\n        "name": "finished",\n        "data": {\n          "name": "finished"\n        },\n        "ts": 1798587887285\n      },\n      "issues": [],\n      "status": "passed",\n      "durationMs": 0\n    }\n  ],\n  "note": [\n    {\n      "checkName": "note",\n      "content": "finished",\n      "group": "note",\n      "output": "finished",\n      "issues": [],\n      "status": "passed",\n      "durationMs": 27\n    }\n  ]\n}\n','\n',char(10)));
INSERT INTO visor_runs VALUES('01MB232BRPG2D42540BP6JF31Y','webhook_received','/hook','U/F1hUK2aLdmBRJmCRkdi7Ek0+n+HbgMuejAoJrQqoQ','failed',1,0,1798587887385,NULL,1798587887397,1798587887433,'note: exited with code 1',replace('{\n  "hook": [\n    {\n      "checkName": "hook",\n      "content": "",\n      "group": "hook",\n      "output": {\n        "name": "failed",\n        "data": {\n          "name": "failed"\n        },\n        "ts": 1798587887404\n      },\n      "issues": [],\n      "status": "passed",\n      "durationMs": 0\n    }\n  ],\n  "note": [\n    {\n      "checkName": "note",\n      "content": "",\n      "group": "note",\n      "output": {\n        "error": true,\n        "exit_code": 1,\n        "message": "Command failed with exit code 1",\n        "text": "Command failed with exit code 1",\n        "ts": 1798587887410\n      },\n      "issues": [\n        {\n          "file": "system",\n          "line": 0,\n          "ruleId": "note/command/execution_error",\n          "message": "exited with code 1",\n          "severity": "error",\n          "category": "logic",\n          "checkName": "note",\n          "timestamp": 1798587887410\n        }\n      ],\n      "status": "failed",\n      "error": "exited with code 1",\n      "durationMs": 6\n    }\n  ]\n}\n','\n',char(10)));
INSERT INTO visor_runs VALUES('01MB232BX3M70XNSKT6VQ6Y0NT','webhook_received','/hook','R4Lo28yX+r0rqLUfws40QCfCT7q00/GJVZk4UJkJPQI','running',1,0,1798587887524,NULL,1798587887768,NULL,NULL,NULL);
INSERT INTO visor_runs VALUES('01MB232C96B4A5W3RM7NC9FAMZ','webhook_received','/hook','iAyhwRn2yLyZwYZmI5QhZ7CMeDrH2t7dVW6c3VwZV5Y','queued',0,0,1798587887913,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE visor_schedules (
    id TEXT PRIMARY KEY,
    fired_at BIGINT NOT NULL
);
INSERT INTO visor_schedules VALUES('yearly 0 0 1 1 * UTC',1798587887234);
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO _sqlx_migrations VALUES(20220530084123,'jobs workers','2026-12-29 23:44:47',1,X'b19ec23f8b3cc6bf58cf007de25caf8e1dc56c4d2f859eb16e5705a3d7daf7c7617488febca4176711315af15db30cc6',5956199);
INSERT INTO _sqlx_migrations VALUES(20250313213411,'add job priority','2026-12-29 23:44:47',1,X'9835686824b5d2c0d731251db2abe438385f4b0c9b1394d80e232cb3c07e9fe9c968e3907312bc96847431907870f583',1187276);
INSERT INTO _sqlx_migrations VALUES(20251013233016,'stats indexes','2026-12-29 23:44:47',1,X'f35935a093cba646f77d20a11fc49f5ddfc513747e33ae7bd17b6312536e4ba685a6196e1d7cba5ec19af540ada41b06',1611712);
INSERT INTO _sqlx_migrations VALUES(20251017150712,'rename last error','2026-12-29 23:44:47',1,X'a7330edf1c6d2e41491a2d60e0cc23482e1db8dd26f490937ba1c73059205a1ff285b9044e1b7fc8b5abd1e0cdd6e4a0',7636810);
INSERT INTO _sqlx_migrations VALUES(20251017162501,'worker started at','2026-12-29 23:44:47',1,X'5a7728698fe2e0d252b2c5d463f94a19bb1732dfac113e5119dfb91ee71a7de208bd56d535418c9e6a59e58caecabc4f',1174672);
INSERT INTO _sqlx_migrations VALUES(20251018162501,'metadata','2026-12-29 23:44:47',1,X'93d306ba6e3197ee989f8055331770e9124dd89e0550d57227ff3f1a721d0aece2e961a61a288f7bddf665f819a85d4d',1170735);
INSERT INTO _sqlx_migrations VALUES(20251018164941,'move to bytes','2026-12-29 23:44:47',1,X'f8a0946bc4deaec4af175cd2d8e797c93e56024d6c09d4878d30270601e161dc2c36c171f4f4895e2a43b63672596fb3',24375888);
INSERT INTO _sqlx_migrations VALUES(20260506101935,'idempotency key','2026-12-29 23:44:47',1,X'6952899955188ad49c73728e3a38673701e6865d4701cf5646d54e6b89e668c63dc2b3c032060557d1682688bb582890',3387261);
INSERT INTO _sqlx_migrations VALUES(20260726081359,'add fetch next indices','2026-12-29 23:44:47',1,X'fbc86be95fcb5041f9282274bc2a4c69bb07315271d7389efc508eba5f14ed7079ff2d08f62423aa70bf0bcec30ec4cf',1195983);
INSERT INTO _sqlx_migrations VALUES(20260803223031,'add lock indices','2026-12-29 23:44:47',1,X'828c9c27b34a398f2c45a91f4b0c04e56956a36ffc2ef57156d1b9d07441c899c510bc62ac046149674a23ca99155a10',875130);
INSERT INTO _sqlx_migrations VALUES(20260804103122,'drop unneeded indices','2026-12-29 23:44:47',1,X'9148867e3e96ad9dc30083c465ae061ac20e05b20303dd7585fae574fa27a5199b52d178a26314449e562b1cf26ceeb8',1150267);
CREATE TABLE Workers (
    id TEXT NOT NULL UNIQUE,
    worker_type TEXT NOT NULL,
    storage_name TEXT NOT NULL,
    layers TEXT,
    last_seen INTEGER NOT NULL DEFAULT (strftime('%s', 'now'))
, started_at INTEGER);
INSERT INTO Workers VALUES('01MB232BJYMPA7VTTPR05BYK9K','visor','SqliteStorage','Unspecified',1798587887,1798587887);
CREATE TABLE Jobs (
    job BLOB NOT NULL,
    id TEXT NOT NULL UNIQUE,
    job_type TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'Pending',
    attempts INTEGER NOT NULL DEFAULT 0,
    max_attempts INTEGER NOT NULL DEFAULT 25,
    run_at INTEGER NOT NULL DEFAULT (strftime('%s', 'now')),
    last_result TEXT,
    lock_at INTEGER,
    lock_by TEXT,
    done_at INTEGER,
    priority INTEGER NOT NULL DEFAULT 0,
    metadata TEXT, idempotency_key TEXT,
    PRIMARY KEY(id),
    FOREIGN KEY(lock_by) REFERENCES Workers(id)
);
INSERT INTO Jobs VALUES(X'7b226163636570742d656e636f64696e67223a226964656e74697479222c22636f6e74656e742d6c656e677468223a223233222c22686f7374223a223132372e302e302e313a3435333735222c226964656d706f74656e63792d6b6579223a22696e746572727570746564222c22636f6e74656e742d74797065223a226170706c69636174696f6e2f6a736f6e222c22757365722d6167656e74223a226375726c222c22636f6e6e656374696f6e223a22636c6f7365227d0a7b226e616d65223a2022696e746572727570746564227d','01MB232BX3M70XNSKT6VQ6Y0NT','visor','Queued',0,25,1798587887,NULL,1798587887,'01MB232BJYMPA7VTTPR05BYK9K',NULL,0,'{}',NULL);
INSERT INTO Jobs VALUES(X'7b226163636570742d656e636f64696e67223a226964656e74697479222c22636f6e74656e742d6c656e677468223a223138222c22686f7374223a223132372e302e302e313a3435333735222c226964656d706f74656e63792d6b6579223a22717565756564222c22636f6e74656e742d74797065223a226170706c69636174696f6e2f6a736f6e222c22757365722d6167656e74223a226375726c222c22636f6e6e656374696f6e223a22636c6f7365227d0a7b226e616d65223a2022717565756564227d','01MB232C96B4A5W3RM7NC9FAMZ','visor','Pending',0,25,1798587887,NULL,NULL,NULL,NULL,0,'{}',NULL);
CREATE UNIQUE INDEX visor_runs_once ON visor_runs (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE UNIQUE INDEX visor_runs_no_overlap ON visor_runs (source) WHERE event = 'schedule' AND finished_at IS NULL;
CREATE INDEX visor_runs_by_status ON visor_runs (status, id);
CREATE INDEX visor_runs_by_end ON visor_runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX Idx ON Workers(id);
CREATE INDEX WTIdx ON Workers(worker_type);
CREATE INDEX LSIdx ON Workers(last_seen);
CREATE INDEX LIdx ON Jobs(lock_by);
CREATE INDEX idx_jobs_job_type_status_run_at ON Jobs(job_type, status, run_at);
CREATE INDEX idx_jobs_status_run_at ON Jobs(status, run_at);
CREATE INDEX idx_jobs_completed_done_at ON Jobs(status, done_at, run_at)
WHERE
    status IN ('Done', 'Failed', 'Killed')
    AND done_at IS NOT NULL;
CREATE INDEX idx_jobs_running ON Jobs(run_at)
WHERE
    status = 'Running';
CREATE UNIQUE INDEX idx_jobs_idempotency_key ON Jobs(job_type, idempotency_key);
CREATE INDEX idx_jobs_pending ON Jobs (job_type, priority DESC, run_at ASC, id ASC)
WHERE
    status = 'Pending'
    AND lock_by IS NULL;
CREATE INDEX idx_jobs_failed ON Jobs (job_type, priority DESC, run_at ASC, id ASC)
WHERE
    status = 'Failed'
    AND attempts < max_attempts;
CREATE INDEX idx_jobs_claimable ON Jobs(status, attempts)
WHERE
    status IN ('Queued', 'Pending', 'Failed');
COMMIT;
