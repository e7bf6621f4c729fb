"""The sequences and functions with which checkpoints run side by side in PostgreSQL.

They are part of the stored format. Ids come from sequences, which take no lock until commit.
Before a checkpoint draws any, it shows each sequence's value as the key of a shared advisory lock.
So `seal` can read in pg_locks which ids may still be uncommitted, without waiting for anyone.
"""

from gossamer.table.db.postgres_lock import END_FROZEN_COMMAND, Lock
from gossamer.table.sealing import staging
from gossamer.table.sealing.sealing import ID_COUNTERS, SEALED_COUNTERS

_KEY_BITS = 60  # the bits above these say which counter a lock's key belongs to

_LOCK_LOWER_BOUNDS = ", ".join(
    f"pg_advisory_xact_lock_shared({tag << _KEY_BITS} + (SELECT last_value FROM {counter}_seq))"
    for tag, counter in enumerate(SEALED_COUNTERS, 1)
)
_DRAWN = ", ".join(f"(SELECT last_value FROM {counter}_seq)" for counter in SEALED_COUNTERS)
_COMMITTED = ", ".join(
    f"least(drawn[{tag}], min(key - {tag << _KEY_BITS}) FILTER (WHERE key >> {_KEY_BITS} = {tag}))"
    for tag, _ in enumerate(SEALED_COUNTERS, 1)
)
_ADVANCE = ", ".join(
    f"{counter} = greatest({counter}, sealed[{tag}])"
    for tag, counter in enumerate(SEALED_COUNTERS, 1)
)

_BEGIN_CHECKPOINT = f"""
CREATE OR REPLACE FUNCTION begin_checkpoint(is_exclusive boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE number bigint;
BEGIN
    IF is_exclusive OR NOT pg_try_advisory_xact_lock_shared({Lock.CHECKPOINTS.key}) THEN
        PERFORM wait_for_checkpoints(is_exclusive);
    END IF;
    IF is_exclusive THEN PERFORM seal(true); ELSE PERFORM {_LOCK_LOWER_BOUNDS}; END IF;
    number := nextval('checkpoint_seq');
    IF is_exclusive THEN UPDATE crawl SET checkpoint = number; END IF;
    PERFORM set_config('gossamer.checkpoint', ARRAY[number]::text, true);
    RETURN number;
END $$"""

# It takes the shared lock in any case, as `seal` could not get that while another process waits.
_WAIT_FOR_CHECKPOINTS = f"""
CREATE OR REPLACE FUNCTION wait_for_checkpoints(is_exclusive boolean) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '1s' AS $$
BEGIN LOOP
    BEGIN
        IF is_exclusive THEN PERFORM pg_advisory_xact_lock({Lock.CHECKPOINTS.key}); END IF;
        PERFORM pg_advisory_xact_lock_shared({Lock.CHECKPOINTS.key});
        RETURN;
    EXCEPTION WHEN lock_not_available THEN
        PERFORM pg_stat_clear_snapshot();
        PERFORM {END_FROZEN_COMMAND};
    END;
END LOOP; END $$"""

# A site whose worker is committing is skipped, and holds the sealed checkpoint back until next time.
# Without `waits`, each call is followed by a pause of four times its length, and its commit is not
# flushed, as a lost one is simply repeated.
_SEAL = f"""
CREATE OR REPLACE FUNCTION seal(waits boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    began float8 := extract(epoch FROM clock_timestamp());
    before bigint; number bigint; new_sites bigint := 0; drawn bigint[]; sealed bigint[];
BEGIN
    IF current_setting('transaction_read_only')::boolean OR NOT has_table_privilege('crawl', 'UPDATE')
        OR NOT EXISTS (SELECT 1 FROM crawl WHERE (waits OR began NOT BETWEEN next_seal_at - 1 AND next_seal_at)
            AND ((SELECT last_value FROM checkpoint_seq) > checkpoint
                OR (SELECT last_value FROM last_capture_seq) > last_capture
                OR (SELECT last_value FROM last_change_seq) > last_change
                OR {staging.HAS_UNSEALED_SITES} OR EXISTS (SELECT 1 FROM series_updates)))
        OR NOT pg_try_advisory_xact_lock_shared({Lock.CHECKPOINTS.key})
    THEN RETURN; END IF;
    IF waits THEN
        SELECT checkpoint INTO before FROM crawl FOR UPDATE;
    ELSE
        SELECT checkpoint INTO before FROM crawl FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN RETURN; END IF;
        PERFORM set_config('synchronous_commit', 'off', true);
    END IF;
    IF EXISTS (SELECT 1 FROM site_updates WHERE checkpoint >= before) THEN
        number := nextval('checkpoint_seq');
    END IF;
    drawn := ARRAY[{_DRAWN}];
    WITH held AS (SELECT pid, classid, objid, objsubid FROM pg_locks WHERE locktype = 'advisory'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
    SELECT ARRAY[{_COMMITTED}] INTO sealed FROM (
        SELECT classid::bigint << 32 | objid::bigint AS key FROM held WHERE objsubid = 1
        AND pid IN (SELECT pid FROM held WHERE {Lock.CHECKPOINTS.in_pg_locks})) bounds;
    IF number IS NOT NULL THEN
        WITH free AS (SELECT id FROM sites WHERE id = ANY(ARRAY(
            SELECT DISTINCT site FROM site_updates WHERE checkpoint >= before AND checkpoint < number))
            FOR UPDATE SKIP LOCKED),
        taken AS (DELETE FROM site_updates u WHERE checkpoint >= before AND checkpoint < number
            AND (site IN (SELECT id FROM free) OR (SELECT id FROM sites WHERE id = u.site) IS NULL)
            RETURNING *),
        applied AS ({staging.APPLY_SITE_UPDATES.format(updates="taken", number="number")}
            RETURNING xmax = 0 AS is_new)
        SELECT count(*) INTO new_sites FROM applied WHERE is_new;
    END IF;
    sealed[1] := least(sealed[1], (SELECT min(checkpoint) - 1 FROM site_updates WHERE checkpoint >= before));
    WITH taken AS (DELETE FROM series_updates RETURNING *)
    {staging.APPLY_SERIES_UPDATES.format(updates="taken")};
    IF FOUND THEN {staging.TRIM_SERIES}; END IF;
    UPDATE crawl SET {_ADVANCE}, sites = sites + new_sites,
        next_seal_at = began + least(1, 5 * (extract(epoch FROM clock_timestamp()) - began));
END $$"""

_REQUIRE = """
CREATE OR REPLACE FUNCTION require(holds boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN RAISE 'the table has changed since this transaction was prepared'; END IF;
END $$"""

SEQUENCES = (
    *(f"CREATE SEQUENCE {counter}_seq MINVALUE 0" for counter in ID_COUNTERS),
    *(f"SELECT setval('{counter}_seq', {counter}) FROM crawl" for counter in ID_COUNTERS),
)
FUNCTIONS = (_WAIT_FOR_CHECKPOINTS, _SEAL, _BEGIN_CHECKPOINT, _REQUIRE)
