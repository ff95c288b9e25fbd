-- The stale among the next `most` rows, and the last of those rows in any case. Only a stale one has a `user_id`.
CREATE FUNCTION stale_conversations(cutoff bigint, past bigint, most bigint)
RETURNS TABLE (id bigint, user_id bytea, name bytea) LANGUAGE sql STABLE AS $$
    WITH step AS MATERIALIZED (
        SELECT id, user_key, name, updated_at < cutoff AND length > 0 AND name_key = root_key AND NOT unfinished AS is_stale
        FROM conversations WHERE id > past ORDER BY id LIMIT most
    )
    SELECT id, (SELECT user_id FROM users WHERE user_key = step.user_key AND is_stale), name FROM step
    WHERE is_stale OR id = (SELECT max(id) FROM step) ORDER BY id
$$;

-- The caller holds the user's lock.
CREATE FUNCTION delete_user(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a record;
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (user_key bytea, today bigint, last_day bigint);
    IF EXISTS (SELECT FROM conversations WHERE user_key = a.user_key AND length > 0 AND name_key = root_key) THEN
        RETURN 'false';
    END IF;
    DELETE FROM attachments WHERE user_key = a.user_key;
    DELETE FROM files WHERE user_key = a.user_key;
    DELETE FROM usage WHERE user_key = a.user_key AND day < a.today;
    INSERT INTO deleted_users VALUES (a.user_key, a.last_day) ON CONFLICT (user_key) DO UPDATE SET last_day = a.last_day;
    RETURN 'true';
END $$;

-- One batch. A user who has come back keeps what has been counted since. Says whether there may be more.
CREATE FUNCTION forget_users(w jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a      record;
    keys   bytea[];
    locked bytea[];
BEGIN
    SELECT * INTO a FROM jsonb_to_record(w) AS (today bigint, minute_ago bigint, most bigint);
    keys := ARRAY(SELECT user_key FROM deleted_users WHERE last_day < a.today LIMIT a.most);
    locked := ARRAY(SELECT user_key FROM users WHERE user_key = ANY (keys) ORDER BY user_key FOR UPDATE);
    WITH gone AS (DELETE FROM deleted_users WHERE user_key = ANY (keys) AND last_day < a.today RETURNING *)
    DELETE FROM usage USING gone WHERE usage.user_key = gone.user_key AND day <= last_day;
    UPDATE users SET started_at = DEFAULT, messages = DEFAULT WHERE user_key = ANY (locked) AND started_at <= a.minute_ago;
    DELETE FROM users WHERE user_key = ANY (locked) AND messages = 0
        AND NOT EXISTS (SELECT FROM conversations WHERE user_key = users.user_key)
        AND NOT EXISTS (SELECT FROM attachments WHERE user_key = users.user_key);
    RETURN to_jsonb(cardinality(keys) = a.most);
END $$;
