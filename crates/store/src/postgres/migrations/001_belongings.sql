-- Files, usage, attachments and notices. Where a write names a user, the caller holds that user's lock.

CREATE FUNCTION write_file(w jsonb, blobs bytea[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a           record;
    held        record;
    new_content bytea;
    new_size    bigint;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (
        user_key bytea, folder_key bytea, root_key bytea, name_key bytea, path_key bytea, path bytea,
        first_blob integer, is_removal boolean, only_from_key bytea, now bigint, max_bytes bigint, max_files bigint
    );
    IF a.root_key IS NOT NULL
        AND NOT EXISTS (SELECT FROM find_conversation(a.user_key, a.root_key, a.name_key) WHERE length > 0)
    THEN
        RETURN '"missing"';
    ELSIF a.only_from_key IS NOT NULL AND NOT EXISTS (
        SELECT FROM files
        WHERE user_key = a.user_key AND folder_key = a.folder_key AND path_key = a.path_key
            AND sha256(content) = a.only_from_key
    ) THEN
        RETURN '"changed"';
    ELSIF a.is_removal THEN
        DELETE FROM files WHERE user_key = a.user_key AND folder_key = a.folder_key AND path_key = a.path_key;
        RETURN CASE WHEN FOUND THEN '"done"' ELSE '"missing"' END;
    END IF;
    new_content := blobs[a.first_blob];
    new_size := octet_length(new_content);
    SELECT count(*) AS files, coalesce(sum(size) FILTER (WHERE path_key <> a.path_key), 0) AS other_bytes,
           sum(size) FILTER (WHERE path_key = a.path_key) AS old_size
    INTO held FROM files WHERE user_key = a.user_key AND folder_key = a.folder_key;
    IF new_size > coalesce(held.old_size, 0) AND held.other_bytes + new_size > a.max_bytes
        OR held.old_size IS NULL AND held.files >= a.max_files
    THEN
        RETURN '"over_quota"';
    END IF;
    INSERT INTO files VALUES (a.user_key, a.folder_key, a.path_key, a.path, new_size, a.now, new_content)
    ON CONFLICT (user_key, folder_key, path_key)
    DO UPDATE SET size = new_size, updated_at = a.now, content = excluded.content;
    RETURN '"done"';
END $$;

CREATE FUNCTION saturating_add(a bigint, b bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT a + least(b, 9223372036854775807 - a)
$$;

CREATE FUNCTION spend(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF w->'spent' <> 'null' THEN
        INSERT INTO usage
        SELECT a.user_key, a.day, spent[1], spent[2], spent[3]
        FROM jsonb_to_record(w) AS a (user_key bytea, day bigint, spent bigint[])
        ON CONFLICT (user_key, day) DO UPDATE SET
            input_tokens = saturating_add(usage.input_tokens, excluded.input_tokens),
            output_tokens = saturating_add(usage.output_tokens, excluded.output_tokens),
            estimated_tokens = saturating_add(usage.estimated_tokens, excluded.estimated_tokens);
    END IF;
    RETURN '{}';
END $$;

-- Counts a message and gives null, or else gives the refusal.
CREATE FUNCTION count_message(of_user bytea, moment bigint, most bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    one_minute CONSTANT bigint := 60000;
BEGIN
    UPDATE users SET
        started_at = CASE WHEN messages > 0 AND abs(moment - started_at) < one_minute THEN started_at ELSE moment END,
        messages = CASE WHEN abs(moment - started_at) < one_minute THEN messages + 1 ELSE 1 END
    WHERE user_key = of_user AND most > 0 AND (messages < most OR abs(moment - started_at) >= one_minute);
    IF FOUND THEN
        RETURN NULL;
    END IF;
    RETURN refuse('rate_limited') || jsonb_build_object('wait_millis', one_minute - coalesce((
        SELECT moment - started_at FROM users
        WHERE user_key = of_user AND messages > 0 AND moment - started_at BETWEEN 0 AND one_minute - 1
    ), 0));
END $$;

CREATE FUNCTION put_attachment(w jsonb, blobs bytea[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a    record;
    kept bigint;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (
        user_key bytea, id_key bytea, name bytea, media_type text, size bigint, first_blob integer,
        now bigint, max_unsent_bytes bigint
    );
    IF EXISTS (
        SELECT FROM attachments JOIN attachment_links ON attachment = id WHERE user_key = a.user_key AND id_key = a.id_key
    ) THEN
        RETURN 'true';
    ELSIF (
        SELECT count(*) FILTER (WHERE id_key = a.id_key) = 0 AND coalesce(sum(size), 0) + a.size > a.max_unsent_bytes
        FROM attachments WHERE user_key = a.user_key AND unsent_at IS NOT NULL
    ) THEN
        RETURN 'false';
    END IF;
    UPDATE attachments SET unsent_at = a.now WHERE user_key = a.user_key AND id_key = a.id_key;
    IF NOT FOUND THEN
        INSERT INTO attachments VALUES (DEFAULT, a.user_key, a.id_key, a.name, a.media_type, a.size, a.now)
        RETURNING id INTO kept;
        INSERT INTO attachment_bytes VALUES (kept, blobs[a.first_blob]);
    END IF;
    RETURN 'true';
END $$;

CREATE FUNCTION remove_unused_attachments(ids bigint[]) RETURNS void LANGUAGE sql AS $$
    DELETE FROM attachments
    WHERE id = ANY (ids) AND unsent_at IS NULL AND NOT EXISTS (SELECT FROM attachment_links WHERE attachment = id)
$$;

-- One small batch, because its users wait for it. Says whether there may be more.
CREATE FUNCTION expire_attachments(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    cutoff bigint := w->>'before';
    ids    bigint[];
    keys   bytea[];
BEGIN
    SELECT array_agg(id), array_agg(user_key) INTO ids, keys
    FROM (SELECT id, user_key FROM attachments WHERE unsent_at < cutoff LIMIT 32) AS batch;
    PERFORM FROM users WHERE user_key = ANY (keys) ORDER BY user_key FOR NO KEY UPDATE;
    UPDATE attachments SET unsent_at = NULL WHERE id = ANY (ids) AND unsent_at < cutoff;
    PERFORM remove_unused_attachments(ids);
    RETURN to_jsonb(ids IS NOT NULL);
END $$;

CREATE FUNCTION take_notices(w jsonb) RETURNS jsonb LANGUAGE sql AS $$
    WITH taken AS (
        UPDATE notices SET due_at = (w->>'hold_until')::bigint, attempts = attempts + 1
        WHERE id = ANY (ARRAY(
            SELECT id FROM notices WHERE endpoint_key = (w->>'endpoint_key')::bytea AND due_at <= (w->>'now')::bigint
            ORDER BY created_at, id LIMIT (w->>'limit')::bigint FOR UPDATE SKIP LOCKED
        ))
        RETURNING *
    )
    SELECT coalesce(jsonb_agg(
        jsonb_build_array(encode(public_id, 'hex'), encode(body, 'hex'), attempts, created_at) ORDER BY created_at, id
    ), '[]') FROM taken
$$;

-- Without a time, it is never due again, and so is removed.
CREATE FUNCTION reschedule_notice(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a record;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (endpoint_key bytea, id bytea, due_at bigint);
    IF a.due_at IS NULL THEN
        DELETE FROM notices WHERE endpoint_key = a.endpoint_key AND public_id = a.id;
    ELSE
        UPDATE notices SET due_at = a.due_at WHERE endpoint_key = a.endpoint_key AND public_id = a.id;
    END IF;
    RETURN '{}';
END $$;

CREATE FUNCTION drop_notices(w jsonb) RETURNS jsonb LANGUAGE sql AS $$
    WITH gone AS (
        DELETE FROM notices WHERE id = ANY (ARRAY(
            SELECT id FROM notices, jsonb_to_record(w) AS a (in_use bytea[], since bigint)
            WHERE greatest(created_at, due_at) < a.since AND endpoint_key <> ALL (a.in_use)
            FOR UPDATE OF notices SKIP LOCKED
        ))
        RETURNING id
    )
    SELECT to_jsonb(count(*)) FROM gone
$$;
