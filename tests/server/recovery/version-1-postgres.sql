-- Written by f7f77ae, and dumped with `pg_dump --inserts --no-owner` after `kill -9`.
-- It has a passed, a failed, an interrupted and a queued run, and a schedule. Every later version must
-- open it, so it never changes.


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA apalis;

CREATE EXTENSION IF NOT EXISTS hstore WITH SCHEMA public;

CREATE EXTENSION IF NOT EXISTS pgcrypto WITH SCHEMA public;

CREATE FUNCTION apalis.generate_ulid() RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
  -- Crockford's Base32
  encoding   BYTEA = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
  timestamp  BYTEA = E'\\000\\000\\000\\000\\000\\000';
  output     TEXT = '';

  unix_time  BIGINT;
  ulid       BYTEA;
  rand       BYTEA;
BEGIN
  -- 6 timestamp bytes
  unix_time = (EXTRACT(EPOCH FROM CLOCK_TIMESTAMP()) * 1000)::BIGINT;
  timestamp = SET_BYTE(timestamp, 0, (unix_time >> 40)::BIT(8)::INTEGER);
  timestamp = SET_BYTE(timestamp, 1, (unix_time >> 32)::BIT(8)::INTEGER);
  timestamp = SET_BYTE(timestamp, 2, (unix_time >> 24)::BIT(8)::INTEGER);
  timestamp = SET_BYTE(timestamp, 3, (unix_time >> 16)::BIT(8)::INTEGER);
  timestamp = SET_BYTE(timestamp, 4, (unix_time >> 8)::BIT(8)::INTEGER);
  timestamp = SET_BYTE(timestamp, 5, unix_time::BIT(8)::INTEGER);

  -- 10 entropy bytes, taken from a core gen_random_uuid(). Bytes 1-6 and 11-14
  -- of the UUID are fully random (we skip the version/variant bytes at offsets
  -- 7 and 9), preserving the full 80 bits of ULID entropy.
  rand = uuid_send(gen_random_uuid());
  ulid = timestamp || substr(rand, 1, 6) || substr(rand, 11, 4);

  -- Encode the timestamp
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 0) & 224) >> 5));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 0) & 31)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 1) & 248) >> 3));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 1) & 7) << 2) | ((GET_BYTE(ulid, 2) & 192) >> 6)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 2) & 62) >> 1));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 2) & 1) << 4) | ((GET_BYTE(ulid, 3) & 240) >> 4)));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 3) & 15) << 1) | ((GET_BYTE(ulid, 4) & 128) >> 7)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 4) & 124) >> 2));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 4) & 3) << 3) | ((GET_BYTE(ulid, 5) & 224) >> 5)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 5) & 31)));

  -- Encode the entropy
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 6) & 248) >> 3));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 6) & 7) << 2) | ((GET_BYTE(ulid, 7) & 192) >> 6)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 7) & 62) >> 1));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 7) & 1) << 4) | ((GET_BYTE(ulid, 8) & 240) >> 4)));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 8) & 15) << 1) | ((GET_BYTE(ulid, 9) & 128) >> 7)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 9) & 124) >> 2));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 9) & 3) << 3) | ((GET_BYTE(ulid, 10) & 224) >> 5)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 10) & 31)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 11) & 248) >> 3));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 11) & 7) << 2) | ((GET_BYTE(ulid, 12) & 192) >> 6)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 12) & 62) >> 1));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 12) & 1) << 4) | ((GET_BYTE(ulid, 13) & 240) >> 4)));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 13) & 15) << 1) | ((GET_BYTE(ulid, 14) & 128) >> 7)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 14) & 124) >> 2));
  output = output || CHR(GET_BYTE(encoding, ((GET_BYTE(ulid, 14) & 3) << 3) | ((GET_BYTE(ulid, 15) & 224) >> 5)));
  output = output || CHR(GET_BYTE(encoding, (GET_BYTE(ulid, 15) & 31)));

  RETURN output;
END
$$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE apalis.jobs (
    job bytea NOT NULL,
    id text NOT NULL,
    job_type text NOT NULL,
    status text DEFAULT 'Pending'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    max_attempts integer DEFAULT 25 NOT NULL,
    run_at timestamp with time zone DEFAULT now() NOT NULL,
    last_result jsonb,
    lock_at timestamp with time zone,
    lock_by text,
    done_at timestamp with time zone,
    priority integer DEFAULT 0,
    idempotency_key text,
    metadata public.hstore
);

CREATE FUNCTION apalis.get_jobs(worker_id text, v_job_type text, v_job_count integer DEFAULT 5) RETURNS SETOF apalis.jobs
    LANGUAGE sql
    AS $$
    WITH jobs AS (
        SELECT id
        FROM apalis.jobs
        WHERE
            (
                status = 'Pending'
                OR (
                    status = 'Failed'
                    AND attempts < max_attempts
                )
            )
            AND run_at < now()
            AND job_type = v_job_type
        ORDER BY priority DESC, run_at ASC
        LIMIT v_job_count
        FOR UPDATE SKIP LOCKED
    )
    UPDATE apalis.jobs j
    SET
        status = 'Queued',
        lock_by = worker_id,
        lock_at = now()
    FROM jobs
    WHERE j.id = jobs.id
    RETURNING j.*;
$$;

CREATE FUNCTION apalis.notify_new_jobs() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW.run_at <= now() THEN
        PERFORM pg_notify(
            'apalis::job::insert',
            json_build_object(
                'job_type', NEW.job_type,
                'id', NEW.id,
                'run_at', NEW.run_at
            )::text
        );
    END IF;
    RETURN NEW;
END;
$$;

CREATE FUNCTION apalis.push_job(job_type text, job json DEFAULT NULL::json, status text DEFAULT 'Pending'::text, run_at timestamp with time zone DEFAULT now(), max_attempts integer DEFAULT 25, priority integer DEFAULT 0) RETURNS apalis.jobs
    LANGUAGE plpgsql
    AS $$

        DECLARE
            v_job_row apalis.jobs;
            v_job_id text;

        BEGIN
        IF job_type is not NULL and length(job_type) > 512 THEN raise exception 'Job_type is too long (max length: 512).' USING errcode = 'APAJT';
        END IF;

        IF max_attempts < 1 THEN raise exception 'Job maximum attempts must be at least 1.' USING errcode = 'APAMA';
        end IF;

        SELECT
            apalis.generate_ulid() INTO v_job_id;
        INSERT INTO
            apalis.jobs
        VALUES
            (
                job,
                v_job_id,
                job_type,
                status,
                0,
                max_attempts,
                run_at,
                NULL,
                NULL,
                NULL,
                NULL,
                priority
            )
            returning * INTO v_job_row;
            RETURN v_job_row;
END;
$$;

CREATE TABLE apalis._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

CREATE TABLE apalis.workers (
    id text NOT NULL,
    worker_type text NOT NULL,
    storage_name text NOT NULL,
    layers text DEFAULT ''::text NOT NULL,
    last_seen timestamp with time zone DEFAULT now() NOT NULL,
    started_at timestamp with time zone
);

CREATE TABLE public.visor_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

CREATE TABLE public.visor_runs (
    id text NOT NULL,
    event text NOT NULL,
    source text NOT NULL,
    fingerprint text,
    status text DEFAULT 'queued'::text NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    handed_back bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL,
    scheduled_for bigint,
    started_at bigint,
    finished_at bigint,
    error text,
    result text
);

CREATE TABLE public.visor_schedules (
    id text NOT NULL,
    fired_at bigint NOT NULL
);

INSERT INTO apalis._sqlx_migrations VALUES (20220530084123, 'jobs workers', '2026-12-29 23:44:52.671297+00', true, '\xd0839c6f57a379769dc27ccd581feb3d2709239c8f138e05271c9e3c760c4517a78a4d8912ab3d63b074b28d15ec74e9', 22020662);
INSERT INTO apalis._sqlx_migrations VALUES (20220709210445, 'add job fn', '2026-12-29 23:44:52.694191+00', true, '\x14f906e53a627f1b27996e74e8e69dbc29ee70519e7af4f0032a27c75ed706a34af8bafecc8f8572855f314cbc5a7ba9', 978525);
INSERT INTO apalis._sqlx_migrations VALUES (20230330210841, 'replace add job fn', '2026-12-29 23:44:52.696328+00', true, '\xd9b6e57e6de60db1647e2447cf36bf0eafbec266f1d482bd196affc97617efbc4c07bad826706c7b3a0b3960cf9f727b', 8573516);
INSERT INTO apalis._sqlx_migrations VALUES (20230408110421, 'drop old push job', '2026-12-29 23:44:52.705405+00', true, '\x3656a91fe9c652ca23df775a601409a9252357f47088d6bcf2025fda2dd67e50c99ad94d1d2ca569c91c343189c58e33', 990958);
INSERT INTO apalis._sqlx_migrations VALUES (20230408234928, 'add get jobs fn ', '2026-12-29 23:44:52.706821+00', true, '\x176c3acaf1097ff45da76d4c746af766640027b6721a056b3fc3fcc4ab8192344920b4415e8dae46f5136ee223ed5f6b', 853720);
INSERT INTO apalis._sqlx_migrations VALUES (20240225141841, 'replace add job fn remove jid', '2026-12-29 23:44:52.708145+00', true, '\xc53560b7a312915d696ed6c7e18bda478d9bf1278c4d59e3c53b47c45d8a903f089c728a5ff2e131cd5b629cdfe7d4cb', 1667898);
INSERT INTO apalis._sqlx_migrations VALUES (20250210092135, 'include failed in get jobs', '2026-12-29 23:44:52.710296+00', true, '\x810786bd8f1007bf523bec8ed9de0a9ae789e634e5434a1a5cc9c1b766bd758b4d37912ef390dcf95e8de23910eeef55', 911108);
INSERT INTO apalis._sqlx_migrations VALUES (20250223193249, 'fix get jobs conditional', '2026-12-29 23:44:52.71157+00', true, '\xcfda3f3d62b4122b6321af0e45ba162fd3ad5d07f95e4eefe858600551167e31454ebd57d45b62e880336fcfef3ef2a7', 950612);
INSERT INTO apalis._sqlx_migrations VALUES (20250307001101, 'add job priority', '2026-12-29 23:44:52.712878+00', true, '\xb5d318f2da5e909d66db190f58b76ae52f6808733d2a88d180555430d28518fee783fb0ff1e1c37ed1dc79627abd9694', 1589421);
INSERT INTO apalis._sqlx_migrations VALUES (20250404160441, 'cleanup old push jobs fn', '2026-12-29 23:44:52.714973+00', true, '\x962242ef0971de54905cafbdefe26a3c1f32c1c52ef13b6937c2920445b1ce97cd2dcf7db9c293becc95dc55412e7a15', 2002055);
INSERT INTO apalis._sqlx_migrations VALUES (20250722071207, 'improve notify', '2026-12-29 23:44:52.717457+00', true, '\xb3a1f712f8fbdfe38004134d8f55e49857b764f3277f38dd9d13299d5e0afbc895005b62fa0355b8a0d8595a38be6db7', 1071549);
INSERT INTO apalis._sqlx_migrations VALUES (20251018164839, 'update result', '2026-12-29 23:44:52.718941+00', true, '\xe4e3d1efc77746e4db164b49017c90785613b35520da84f9a5a3f8981d60420d9dec3c94af9e8632ab711ffac7c1e199', 26620557);
INSERT INTO apalis._sqlx_migrations VALUES (20251018164912, 'add metadata', '2026-12-29 23:44:52.750432+00', true, '\x803a4510201392a36e20ef81c9b05230ffa734a292c875f87ea65bc73944642b1d260a38741c4bdb88c0096338c152c0', 2947257);
INSERT INTO apalis._sqlx_migrations VALUES (20251018165007, 'move to bytes', '2026-12-29 23:44:52.761586+00', true, '\xdcbb8181c56cc4b9511ddc940f81f5bb9420436d0f4edf1bc9978011324e6b8d5437c50830b8651e2168608d04977272', 44150959);
INSERT INTO apalis._sqlx_migrations VALUES (20251018165033, 'add started at', '2026-12-29 23:44:52.810271+00', true, '\x21b1264f3881a4cf4fb209ff2cc75c21946441691745d7cbc9ab1dd812a1e1c08648e47ea8b4de060784da581dab2246', 1251858);
INSERT INTO apalis._sqlx_migrations VALUES (20251018165056, 'queue jobs', '2026-12-29 23:44:52.813446+00', true, '\xdd02b7e9c23a7da0f71bff73b469c51b7305d1830e7f4bd6de083c11315e8492801e242755d9981381760a5ace6d8fe7', 12124665);
INSERT INTO apalis._sqlx_migrations VALUES (20251018165121, 'notify run at', '2026-12-29 23:44:52.829558+00', true, '\xa99e6c60687ec15c1bf8132763db63a0d9d18e1ee814527254fc95ee733e65bdf2f0ae64ca86cae0d1f232654d189fda', 3920271);
INSERT INTO apalis._sqlx_migrations VALUES (20251225090252, 'include primary keys', '2026-12-29 23:44:52.837512+00', true, '\xfd9f16bd772c5682ecb3f6b0a21efed5581a85316770ab8d620b38346e9319ae239ef784e8eb46735d6be735e7b3b5be', 9237170);
INSERT INTO apalis._sqlx_migrations VALUES (20260508093314, 'idempotency key', '2026-12-29 23:44:52.85264+00', true, '\xf2686534e1abbba2fcde715c1ca724e7937a4e1f49d6a9a462ed4f1c2e8b83518f4f78868a111d6451afba770207c2d0', 2943059);
INSERT INTO apalis._sqlx_migrations VALUES (20260605000000, 'confine generate ulid to apalis', '2026-12-29 23:44:52.85612+00', true, '\xc56dbd61156387934579af19b51ba95bd0cbe203f9528f0cd619c191730788858eca89044a7aa0622d308b9a3028e2c5', 11374188);
INSERT INTO apalis._sqlx_migrations VALUES (20260824233636, 'streamline indices', '2026-12-29 23:44:52.869473+00', true, '\x09c57f5bd9cce210564e8b12da0520289290ad729ef4205cdd55bd2a60ac85f889df8c23b20a4a01d959f0c8b5775a6d', 20142651);
INSERT INTO apalis._sqlx_migrations VALUES (20260826101335, 'metadata hstore', '2026-12-29 23:44:52.894228+00', true, '\xcc38c9e6fd38157b443f6dd584e322405d49dedfd3a60867604102078a99320f97279e6c244cb87f84152ab9be7d41be', 12508916);
INSERT INTO apalis._sqlx_migrations VALUES (20260902075949, 'remove pl in get jobs', '2026-12-29 23:44:52.913623+00', true, '\x0dc0483d69bf530508d451bec9346f7d14be68c37308b130910462d130cab0827eb2825d20072105c83ae3a66ed82c6b', 3868715);

INSERT INTO apalis.jobs VALUES ('\x7b226163636570742d656e636f64696e67223a226964656e74697479222c22636f6e74656e742d6c656e677468223a223233222c22686f7374223a223132372e302e302e313a3338313539222c226964656d706f74656e63792d6b6579223a22696e746572727570746564222c22636f6e74656e742d74797065223a226170706c69636174696f6e2f6a736f6e222c22757365722d6167656e74223a226375726c222c22636f6e6e656374696f6e223a22636c6f7365227d0a7b226e616d65223a2022696e746572727570746564227d', '01MB232HYZ4G5BFARWA29SQDC6', 'visor', 'Queued', 0, 25, '2026-12-29 23:44:53+00', NULL, '2026-12-29 23:44:53.73821+00', '01MB232H63PHNRN8PHDJY22C77', NULL, 0, NULL, '');
INSERT INTO apalis.jobs VALUES ('\x7b226163636570742d656e636f64696e67223a226964656e74697479222c22636f6e74656e742d6c656e677468223a223138222c22686f7374223a223132372e302e302e313a3338313539222c226964656d706f74656e63792d6b6579223a22717565756564222c22636f6e74656e742d74797065223a226170706c69636174696f6e2f6a736f6e222c22757365722d6167656e74223a226375726c222c22636f6e6e656374696f6e223a22636c6f7365227d0a7b226e616d65223a2022717565756564227d', '01MB232HZSXKVPV944NJ8H97X7', 'visor', 'Pending', 0, 25, '2026-12-29 23:44:53+00', NULL, NULL, NULL, NULL, 0, NULL, '');

INSERT INTO apalis.workers VALUES ('01MB232H63PHNRN8PHDJY22C77', 'visor', 'PgStorage', 'Unspecified', '2026-12-29 23:44:53.08951+00', NULL);

INSERT INTO public.visor_migrations VALUES (1, 'runs', '2026-12-29 23:44:52.646818+00', true, '\x51d3540877c92cf388fd1ba1ebf70de2197c46aba38ab0fca649e20f5295d18cb0e491bb39672a9d9f30db843cf55e13', 15913801);

INSERT INTO public.visor_runs VALUES ('01MB232HG8JQE6G2N4WRGYQV8V', 'webhook_received', '/hook', 'Vf82FBHyXhUX2E9b+AB7tjE7nYzJwJ1gPqG47d6eifs', 'passed', 1, 0, 1798587893431, NULL, 1798587893462, 1798587893508, NULL, '{
  "hook": [
    {
      "checkName": "hook",
      "content": "",
      "group": "hook",
      "output": {
        "name": "finished",
        "data": {
          "name": "finished"
        },
        "ts": 1798587893477
      },
      "issues": [],
      "status": "passed",
      "durationMs": 0
    }
  ],
  "note": [
    {
      "checkName": "note",
      "content": "finished",
      "group": "note",
      "output": "finished",
      "issues": [],
      "status": "passed",
      "durationMs": 28
    }
  ]
}
');
INSERT INTO public.visor_runs VALUES ('01MB232HT7G34RMNHQ7B4SWEBP', 'webhook_received', '/hook', 'U/F1hUK2aLdmBRJmCRkdi7Ek0+n+HbgMuejAoJrQqoQ', 'failed', 1, 0, 1798587893575, NULL, 1798587893614, 1798587893662, 'note: exited with code 1', '{
  "hook": [
    {
      "checkName": "hook",
      "content": "",
      "group": "hook",
      "output": {
        "name": "failed",
        "data": {
          "name": "failed"
        },
        "ts": 1798587893623
      },
      "issues": [],
      "status": "passed",
      "durationMs": 0
    }
  ],
  "note": [
    {
      "checkName": "note",
      "content": "",
      "group": "note",
      "output": {
        "error": true,
        "exit_code": 1,
        "message": "Command failed with exit code 1",
        "text": "Command failed with exit code 1",
        "ts": 1798587893630
      },
      "issues": [
        {
          "file": "system",
          "line": 0,
          "ruleId": "note/command/execution_error",
          "message": "exited with code 1",
          "severity": "error",
          "category": "logic",
          "checkName": "note",
          "timestamp": 1798587893630
        }
      ],
      "status": "failed",
      "error": "exited with code 1",
      "durationMs": 6
    }
  ]
}
');
INSERT INTO public.visor_runs VALUES ('01MB232HYZ4G5BFARWA29SQDC6', 'webhook_received', '/hook', 'R4Lo28yX+r0rqLUfws40QCfCT7q00/GJVZk4UJkJPQI', 'running', 1, 0, 1798587893727, NULL, 1798587893742, NULL, NULL, NULL);
INSERT INTO public.visor_runs VALUES ('01MB232HZSXKVPV944NJ8H97X7', 'webhook_received', '/hook', 'iAyhwRn2yLyZwYZmI5QhZ7CMeDrH2t7dVW6c3VwZV5Y', 'queued', 0, 0, 1798587893754, NULL, NULL, NULL, NULL, NULL);

INSERT INTO public.visor_schedules VALUES ('yearly 0 0 1 1 * UTC', 1798587893105);

ALTER TABLE ONLY apalis._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY apalis.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY apalis.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.visor_migrations
    ADD CONSTRAINT visor_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.visor_runs
    ADD CONSTRAINT visor_runs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.visor_schedules
    ADD CONSTRAINT visor_schedules_pkey PRIMARY KEY (id);

CREATE INDEX idx_apalis_jobs_fetch_partial ON apalis.jobs USING btree (job_type, priority DESC, run_at) WHERE ((status = 'Pending'::text) OR ((status = 'Failed'::text) AND (attempts < max_attempts)));

CREATE INDEX idx_apalis_jobs_lock_by ON apalis.jobs USING btree (lock_by);

CREATE INDEX idx_apalis_workers_last_seen ON apalis.workers USING btree (last_seen);

CREATE INDEX idx_apalis_workers_worker_type ON apalis.workers USING btree (worker_type);

CREATE UNIQUE INDEX idx_jobs_idempotency_key ON apalis.jobs USING btree (job_type, idempotency_key);

CREATE INDEX lidx ON apalis.jobs USING btree (lock_by);

CREATE INDEX lsidx ON apalis.workers USING btree (last_seen);

CREATE UNIQUE INDEX unique_job_id ON apalis.jobs USING btree (id);

CREATE UNIQUE INDEX unique_worker_id ON apalis.workers USING btree (id);

CREATE INDEX wtidx ON apalis.workers USING btree (worker_type);

CREATE INDEX visor_runs_by_end ON public.visor_runs USING btree (finished_at) WHERE (finished_at IS NOT NULL);

CREATE INDEX visor_runs_by_status ON public.visor_runs USING btree (status, id);

CREATE UNIQUE INDEX visor_runs_no_overlap ON public.visor_runs USING btree (source) WHERE ((event = 'schedule'::text) AND (finished_at IS NULL));

CREATE UNIQUE INDEX visor_runs_once ON public.visor_runs USING btree (fingerprint) WHERE (fingerprint IS NOT NULL);

CREATE TRIGGER notify_workers AFTER INSERT ON apalis.jobs FOR EACH ROW EXECUTE FUNCTION apalis.notify_new_jobs();

ALTER TABLE ONLY apalis.jobs
    ADD CONSTRAINT fk_worker_lock_by FOREIGN KEY (lock_by) REFERENCES apalis.workers(id);
