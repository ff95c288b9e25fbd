-- Every write is one call of a procedure that commits by itself. So a node that freezes, even between the messages
-- of one statement, holds no lock. Locks are taken in one order: the node's row, the writer's, then users' by key.
--
-- A write is JSON: its `kind` and its arguments. Large values travel beside it, as `blobs` from `first_blob` on.
-- Its answer has a `refusal` if it changed nothing.

CREATE PROCEDURE commit_group(
    node_id bigint, writer_id bigint, group_number bigint, writes jsonb, blobs bytea[], INOUT answers text
) LANGUAGE plpgsql AS $$
DECLARE
    holder bigint;
    w      jsonb;
    given  jsonb[] := '{}';
BEGIN
    -- The lease cannot be revoked until this commits. If it has been, `holder` is null and owns nothing.
    SELECT id INTO holder FROM nodes WHERE id = node_id FOR KEY SHARE;
    IF FOUND THEN
        -- A group that its node gave up on is waited for if it has begun, and can never begin after a later one.
        INSERT INTO writers VALUES (holder, writer_id, group_number)
        ON CONFLICT (node, writer) DO UPDATE SET last_group = group_number WHERE writers.last_group < group_number;
        IF NOT FOUND THEN
            RAISE 'a later group has been committed';
        END IF;
    END IF;

    -- An update that changes no row still locks it.
    INSERT INTO users (user_key, user_id)
    SELECT DISTINCT * FROM jsonb_to_recordset(writes) AS (user_key bytea, user_id bytea) ORDER BY user_key
    ON CONFLICT (user_key) DO UPDATE SET messages = 0 WHERE false;

    FOR w IN SELECT jsonb_array_elements(writes) LOOP
        given := array_append(given, CASE w->>'kind'
            WHEN 'append' THEN append_records(holder, w, blobs)
            WHEN 'claim' THEN claim_conversation(holder, w)
            WHEN 'release' THEN release_conversation(holder, w)
            WHEN 'delete' THEN delete_conversation(holder, w)
            WHEN 'write_file' THEN write_file(w, blobs)
            WHEN 'put_attachment' THEN put_attachment(w, blobs)
            WHEN 'spend' THEN spend(w)
            WHEN 'delete_user' THEN delete_user(w)
        END);
    END LOOP;
    answers := to_jsonb(given);
    COMMIT;
END $$;

-- For the writes that belong to no one user. None of these waits for a lock while it holds one that a group needs.
CREATE PROCEDURE commit_alone(w jsonb, INOUT answer text) LANGUAGE plpgsql AS $$
BEGIN
    answer := CASE w->>'kind'
        WHEN 'join' THEN join_nodes(w)
        WHEN 'renew' THEN renew_lease(w)
        WHEN 'resign' THEN resign(w)
        WHEN 'settle' THEN settle_command(w)
        WHEN 'secret' THEN keep_secret(w)
        WHEN 'expire_attachments' THEN expire_attachments(w)
        WHEN 'take_notices' THEN take_notices(w)
        WHEN 'reschedule_notice' THEN reschedule_notice(w)
        WHEN 'drop_notices' THEN drop_notices(w)
        WHEN 'forget_users' THEN forget_users(w)
    END;
    COMMIT;
END $$;

CREATE FUNCTION refuse(reason text) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('refusal', reason)
$$;

CREATE FUNCTION keep_secret(w jsonb) RETURNS jsonb LANGUAGE sql AS $$
    INSERT INTO secrets SELECT * FROM jsonb_to_record(w) AS (name bytea, candidate bytea)
    ON CONFLICT (name) DO UPDATE SET value = secrets.value
    RETURNING to_jsonb(encode(value, 'hex'))
$$;
