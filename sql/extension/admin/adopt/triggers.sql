-- A BEFORE INSERT trigger can overrule any DEFAULT.  So each must show that it does not.

-- Whether it lets a row through with this id.  The rest of the row is the model's, or NULL.
CREATE FUNCTION snowflake_internal.fire_trigger(relid regclass, trigger oid, attname name,
        id bigint, model anyelement)
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_fire_trigger' LANGUAGE C;

-- Why the newest row, with this id, does not prove a trigger harmless.  NULL if it does.
-- Any role with the right TRIGGER can have put its own code there.
CREATE FUNCTION snowflake_internal.trigger_doubt(trigger pg_trigger, id name, fresh bigint) RETURNS text
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    author CONSTANT regrole := (SELECT proowner FROM pg_proc WHERE oid = trigger.tgfoid);
    tried record;
BEGIN
    IF NOT pg_has_role(author, owner_of(trigger.tgrelid), 'USAGE') THEN
        RETURN format('It was not tried, because its function belongs to role %s.', author);
    ELSIF trigger.tgqual IS NOT NULL AND EXISTS (
        SELECT FROM pg_roles r, unnest(family(trigger.tgrelid)) member
        WHERE has_table_privilege(r.oid, member, 'TRIGGER') AND NOT pg_has_role(r.oid, owner_of(trigger.tgrelid), 'USAGE'))
    THEN
        RETURN 'It was not tried, because another role may have written its WHEN clause.';
    END IF;
    tried := try(format('SELECT fire_trigger(%2$s, %3$s, %4$L, %5$s, %1$s)', format(
        CASE WHEN row_security_active(trigger.tgrelid) THEN 'NULL::%s'
        ELSE '(SELECT t.*::%s FROM %1$s t ORDER BY %I DESC LIMIT 1)' END, trigger.tgrelid::regclass, id),
        trigger.tgrelid, trigger.oid, id, fresh));
    RETURN coalesce(
        'Tried on the newest row, with only pg_catalog in the search_path, it failed: ' || tried.failure,
        CASE WHEN NOT tried.result::boolean THEN 'Tried on the newest row, it changed the id or dropped the row.' END);
END
$$;

-- TimescaleDB's own trigger fires only if its library is missing.
CREATE FUNCTION snowflake_internal.check_triggers(target regclass, id name, fresh bigint) RETURNS void
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    trigger pg_trigger;
    doubt text;
BEGIN
    FOR trigger IN
        SELECT t.* FROM hierarchy(target) member JOIN pg_trigger t ON tgrelid = member
        WHERE tgtype & 7 = 7  -- for each row, before, insert
          AND tgenabled IN ('O', 'A') AND (tgparentid = 0 OR member = target) AND tgname <> 'ts_insert_blocker'
        ORDER BY member <> target, member, tgname
    LOOP
        doubt := trigger_doubt(trigger, id, fresh);
        IF doubt IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('trigger %I on %s may decide the values of %I',
                                 trigger.tgname, trigger.tgrelid::regclass, id),
                DETAIL = doubt,
                HINT = 'If it sets the id, drop it and adopt the column in one transaction. If it needs a search_path, '
                       'give its function one with ALTER FUNCTION. Otherwise pass force => true.';
        END IF;
    END LOOP;

    -- No trial shows this: such a trigger would get NULL or another table's value, and no error.
    SELECT t.* INTO trigger
    FROM hierarchy(target) member JOIN pg_trigger t ON tgrelid = member JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgtype & 4 <> 0 AND tgenabled IN ('O', 'A')
      AND words(prosrc) LIKE ANY ('{"% currval %","% lastval %"}')
    ORDER BY member <> target, member, tgname;
    IF FOUND THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('trigger %I on %s may read the last value of a sequence in place of %I',
                             trigger.tgname, trigger.tgrelid::regclass, id),
            HINT = 'Have it take the id from the new row. If it reads another sequence, pass force => true.';
    END IF;
END
$$;
