-- Everything about the extension's objects but their OIDs, a line each, for comparing two databases.
WITH members AS (
    SELECT classid, objid, (pg_identify_object(classid, objid, 0)).*
    FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
    WHERE extname = 'snowflake' AND deptype = 'e'
), facts (classid, objid, fact) AS (
    SELECT classid, objid, 'exists' FROM members
    UNION ALL SELECT classoid, objoid, concat('comment ', objsubid, description) FROM pg_description
    UNION ALL SELECT classoid, objoid, concat('initial privileges ', initprivs) FROM pg_init_privs
    UNION ALL SELECT tableoid, oid, concat('privileges ', proacl) FROM pg_proc
    UNION ALL SELECT tableoid, oid, concat('privileges ', nspacl) FROM pg_namespace
    UNION ALL SELECT tableoid, oid, concat('privileges ', relacl) FROM pg_class
    UNION ALL SELECT tableoid, oid, concat('privileges ', typacl) FROM pg_type
    UNION ALL SELECT classid, objid, concat('depends ', deptype, pg_describe_object(refclassid, refobjid, refobjsubid))
        FROM pg_depend WHERE objid >= 16384
    UNION ALL SELECT tableoid, oid, concat(proowner::regrole, pg_get_functiondef(oid)) FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, nspowner::regrole::text FROM pg_namespace
    UNION ALL SELECT tableoid, oid, concat(relowner::regrole, relkind, relpersistence, reloptions, pg_get_viewdef(oid))
        FROM pg_class WHERE oid >= 16384
    UNION ALL SELECT 'pg_class'::regclass, attrelid, concat(attnum, attname, atttypid::regtype, attcollation, attacl) FROM pg_attribute
    UNION ALL SELECT 'pg_class'::regclass, seqrelid, (to_jsonb(s) - 'seqrelid')::text FROM pg_sequence s
    UNION ALL SELECT tableoid, oid, (to_jsonb(t) - '{oid,typnamespace,typrelid,typelem,typarray,typacl}'::text[])::text FROM pg_type t
    UNION ALL SELECT tableoid, oid, concat(oprcode, oprcom::regoperator, oprnegate::regoperator, oprrest, oprjoin, oprcanmerge, oprcanhash)
        FROM pg_operator WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, concat(castfunc::regprocedure, castcontext, castmethod) FROM pg_cast
    UNION ALL SELECT tableoid, oid, concat(opcintype::regtype, opcdefault) FROM pg_opclass
    UNION ALL SELECT 'pg_opfamily'::regclass, amopfamily, concat(amopstrategy, amopopr::regoperator) FROM pg_amop
    UNION ALL SELECT 'pg_opfamily'::regclass, amprocfamily, concat(amprocnum, amproc::regprocedure) FROM pg_amproc
)
SELECT concat(type, ' ', identity, ': ', translate(fact, E'\n', ' ')) FROM members JOIN facts USING (classid, objid)
UNION ALL
SELECT concat('extension ', extversion, extconfig::regclass[], extcondition) FROM pg_extension WHERE extname = 'snowflake'
ORDER BY 1;
