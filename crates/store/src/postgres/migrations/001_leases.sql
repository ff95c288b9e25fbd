-- A node in the middle of a commit is left for the next time.
CREATE FUNCTION revoke_lapsed(moment timestamptz) RETURNS void LANGUAGE sql AS $$
    DELETE FROM nodes WHERE id = ANY (ARRAY(SELECT id FROM nodes WHERE expires_at < moment FOR UPDATE SKIP LOCKED))
$$;

-- Gives a new lease, or else the leases in its way, each with its expiry.
CREATE FUNCTION join_nodes(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a      record;
    rivals jsonb;
    joined bigint;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (lease interval, is_alone boolean, may_revoke boolean);
    -- One join at a time.
    PERFORM FROM format FOR UPDATE;
    IF a.may_revoke THEN
        PERFORM revoke_lapsed(clock_timestamp());
    END IF;
    SELECT jsonb_object_agg(id, expires_at) INTO rivals FROM nodes WHERE is_alone OR a.is_alone;
    IF rivals IS NOT NULL THEN
        RETURN jsonb_build_object('rivals', rivals);
    END IF;
    -- The database may be a restored one, whose clients have seen later epochs. No store gives one each microsecond, so
    -- the clock is past them all. The margin keeps this from undoing another node's `nextval`.
    PERFORM setval('epochs', micros) FROM epochs, CAST(extract(epoch FROM clock_timestamp()) * 1e6 AS bigint) AS micros
    WHERE last_value < micros - 100000;
    INSERT INTO nodes (is_alone, expires_at, steady_since)
    VALUES (a.is_alone, clock_timestamp() + a.lease, clock_timestamp()) RETURNING id INTO joined;
    RETURN jsonb_build_object('node', joined);
END $$;

-- An outage that makes live nodes lapse leaves a gap in this node's renewals too. The gap is measured here, because
-- a renewal can be sent before an outage and run after it.
CREATE FUNCTION renew_lease(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a      record;
    moment timestamptz := clock_timestamp();
    since  timestamptz;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (node bigint, lease interval);
    UPDATE nodes SET
        steady_since = CASE WHEN expires_at - moment > a.lease * 0.4 THEN steady_since ELSE moment END,
        expires_at = greatest(expires_at, moment + a.lease)
    WHERE id = a.node RETURNING steady_since INTO since;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    IF moment - since >= a.lease / 2 THEN
        PERFORM revoke_lapsed(moment);
    END IF;
    DELETE FROM commands WHERE id = ANY (ARRAY(
        SELECT id FROM commands WHERE created_at < moment - interval '10 minutes'
        ORDER BY created_at LIMIT 20000 FOR UPDATE SKIP LOCKED
    ));
    RETURN 'true';
END $$;

CREATE FUNCTION resign(w jsonb) RETURNS jsonb LANGUAGE sql AS $$
    DELETE FROM nodes WHERE id = (w->>'node')::bigint;
    SELECT '{}'::jsonb
$$;

-- Of this and `use_command`, whichever inserts the id first wins, and the other waits for its commit.
CREATE FUNCTION settle_command(w jsonb) RETURNS jsonb LANGUAGE sql AS $$
    INSERT INTO commands VALUES ((w->>'command')::bytea, false)
    ON CONFLICT (id) DO UPDATE SET is_committed = commands.is_committed
    RETURNING to_jsonb(is_committed)
$$;

CREATE FUNCTION use_command(command bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF command IS NULL THEN
        RETURN true;
    END IF;
    INSERT INTO commands VALUES (command, true) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;

-- Steps through the index from one owner to the next, so its cost does not grow with what live nodes own.
CREATE FUNCTION orphans(most bigint) RETURNS TABLE (user_id bytea, name bytea) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE owners (id) AS (
        SELECT min(owner) FROM conversations
        UNION ALL
        SELECT (SELECT min(owner) FROM conversations WHERE owner > owners.id) FROM owners WHERE id IS NOT NULL
    )
    SELECT (SELECT user_id FROM users WHERE user_key = orphan.user_key), orphan.name
    FROM owners CROSS JOIN LATERAL (
        SELECT user_key, name, unfinished FROM conversations WHERE owner = owners.id ORDER BY unfinished DESC LIMIT most
    ) AS orphan
    WHERE owners.id NOT IN (SELECT id FROM nodes)
    ORDER BY orphan.unfinished DESC LIMIT most
$$;
