# A DELETE, UPDATE or MERGE never takes an old serial value for an old time.  Each statement is the
# first of its connection, on a server that does not preload the library.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('counted');

# Each table has three counted rows, and generated ones from ten days ago, five days ago and today.
my $tables = <<~'SQL';
    SELECT snowflake_bind_schema('bound', 1);
    CREATE TABLE t (id bigserial PRIMARY KEY, n integer DEFAULT 0);
    INSERT INTO t SELECT FROM generate_series(1, 3);
    SELECT snowflake_adopt('t', 'id', 5);
    CREATE TABLE today (LIKE t INCLUDING ALL);
    INSERT INTO today TABLE t;
    INSERT INTO t VALUES (make_id(now() - interval '10 days', 5, 0)), (make_id(now() - interval '5 days', 5, 0)), (DEFAULT);

    CREATE TABLE parted (n integer, id snowflake_id DEFAULT next_id(5)) PARTITION BY RANGE (id);
    CREATE TABLE serials PARTITION OF parted FOR VALUES FROM (0) TO (1000);
    CREATE TABLE rest PARTITION OF parted DEFAULT;
    CREATE TABLE stamped (LIKE t INCLUDING ALL, created timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED);
    CREATE STATISTICS loads_library ON (get_ts(id)) FROM stamped;
    CREATE TABLE plain (id bigint, n integer);
    INSERT INTO parted SELECT n, id FROM t;
    INSERT INTO stamped TABLE t;
    INSERT INTO plain TABLE t;
    CREATE TABLE lines (t_id bigint REFERENCES t ON DELETE CASCADE);
    INSERT INTO lines SELECT id FROM t;
    CREATE VIEW timed AS SELECT *, get_ts(id) AS created FROM t;
    CREATE VIEW barrier WITH (security_barrier) AS TABLE timed;

    GRANT ALL ON timed, stamped TO cleaner;
    CREATE POLICY only_counted ON stamped USING (id < 1000);
    ALTER TABLE stamped ENABLE ROW LEVEL SECURITY;
    SQL
$server->sql("CREATE ROLE cleaner; $tables");

# The database in which statements run.
my %database;

# How many rows the last statement took, or "refused".
sub taken {
    my ($sql) = @_;
    my ($rows, $error) = $server->attempt("BEGIN; $sql\\g /dev/null\n\\echo :ROW_COUNT\nROLLBACK", %database);

    return $error =~ /age of an old serial value/ ? 'refused' : $error || (split /\n/, $rows)[-1];
}

# CUT stands for the cut-off, and FIXED for the same as a constant.
my %fixed = map { $_ => $server->sql("SELECT quote_literal(now() - interval '$_ days')") } 7, 20;

sub at_cut_off {
    my ($sql, $days) = @_;
    return taken($sql =~ s/\bCUT\b/(now() - interval '$days days')/gr =~ s/FIXED/$fixed{$days}/gr);
}

my @conditions = (
    'id < min_id(CUT)',
    'max_id(CUT) >= id',
    'id < min_id(FIXED)',
    'id < bound.min_id(CUT)',
    'bound.get_ts(id) < CUT',
    '(bound.decode_id(id)).ts < CUT',
    '(decode_id(id)).ts < CUT AND (decode_id(id)).shard IN (0, 5)',
    'get_ts(id)::date <= CUT::date',
    'get_ts(id) < CUT + (clock_timestamp() - now())',
    'age(CUT, get_ts(id)) > interval $$0$$',
    '(id >= min_id(CUT)) IS NOT TRUE',
    'n = 1 OR get_ts(id) < CUT',
    'id < 100000 AND get_ts(id) < CUT OR id > 100000 AND id < min_id(CUT)',
    q{id BETWEEN min_id('2000-01-01') AND max_id(CUT)},
    'id < (SELECT min_id(CUT))',
    'id <= (SELECT max(id) FROM t WHERE get_ts(id) < CUT)',
    'id IN (SELECT id FROM t WHERE id < min_id(CUT) ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED)',
    'ctid = ANY (ARRAY(SELECT ctid FROM t WHERE get_ts(id) < CUT LIMIT 10))',
    'id IN (SELECT id FROM t GROUP BY id HAVING max(get_ts(id)) < CUT)',
    'id IN (SELECT id FROM (SELECT id FROM t UNION ALL SELECT id FROM parted) u WHERE id < min_id(CUT) LIMIT 10)',
    'n = 1 OR EXISTS (SELECT FROM plain WHERE get_ts(t.id) < CUT)',
    '(SELECT count(*) FROM parted p WHERE p.id = t.id AND get_ts(id) >= CUT) = 0',
    'id IN (SELECT p.id FROM plain p LEFT JOIN t ON t.id = p.id AND get_ts(t.id) >= CUT GROUP BY 1 HAVING count(t.id) = 0)',
    'id IN (SELECT id FROM t GROUP BY id HAVING count(*) FILTER (WHERE get_ts(id) >= CUT) = 0)',
    'id IN (SELECT id FROM t GROUP BY id HAVING bool_and(id < min_id(CUT)))',
    '(SELECT max(id) < min_id(CUT) FROM t u WHERE u.id <= t.id)',
    'id < (SELECT min(id) FROM t WHERE get_ts(id) >= CUT)',
    'id < (SELECT id FROM t WHERE id >= min_id(CUT) ORDER BY id LIMIT 1)',
    'coalesce((SELECT max(id) FROM t u WHERE u.id <= t.id), 0) < min_id(CUT)',
    'id IN (SELECT id FROM t GROUP BY id HAVING coalesce(max(id), 0) < min_id(CUT))',
    'id IN (SELECT id FROM (SELECT id, max(id) OVER (ORDER BY id) AS latest FROM t) s WHERE get_ts(latest) < CUT)',
    'coalesce(id, 0) < min_id(CUT)',
    'id IN (SELECT id FROM (SELECT id, last_value(id) OVER (ORDER BY id) AS latest FROM t) s WHERE latest < min_id(CUT))',
    'id <= least(min_id(CUT), (SELECT max(id) FROM plain))',
    'id::bigint <@ int8range(NULL, min_id(CUT))',
    '(n, id) < (0, min_id(CUT))',
    'id IN (SELECT id FROM timed WHERE created < CUT ORDER BY created LIMIT 10)',
    'id NOT IN (SELECT id FROM t WHERE id >= min_id(CUT))',
    'id NOT IN (SELECT id FROM t WHERE n = 1) AND id IN (SELECT id FROM t WHERE get_ts(id) < CUT LIMIT 10) OR n = 2',
    'id IN (SELECT id FROM t EXCEPT SELECT id FROM t WHERE get_ts(id) >= CUT)',
    'NOT EXISTS (SELECT FROM parted p WHERE p.id = t.id AND get_ts(p.id) >= CUT)');

my @statements = (
    (map {"DELETE FROM t WHERE $_"} @conditions),
    'UPDATE t SET n = 1 WHERE get_ts(id) < CUT',
    'DELETE FROM parted WHERE get_ts(id) < CUT',
    'DELETE FROM parted WHERE (n, id) < (0, min_id(CUT))',
    'DELETE FROM lines WHERE get_ts(t_id) < CUT',
    'DELETE FROM stamped WHERE created < CUT',
    'DELETE FROM barrier WHERE created < CUT',
    'SET ROLE cleaner; DELETE FROM timed WHERE created < CUT',
    'DELETE FROM plain USING t WHERE t.id = plain.id AND t.id < min_id(CUT)',
    'WITH c AS MATERIALIZED (SELECT min_id(CUT)) DELETE FROM t USING c WHERE id < min_id',
    'WITH b AS MATERIALIZED (SELECT * FROM timed WHERE created < CUT) DELETE FROM t USING b WHERE b.id = t.id AND created < now()',
    'WITH u AS (UPDATE t SET n = CASE WHEN get_ts(id) < CUT THEN 1 END RETURNING n) SELECT FROM u WHERE n = 1',
    'WITH gone AS (DELETE FROM t WHERE id < min_id(CUT) RETURNING *) INSERT INTO plain TABLE gone',
    'WITH b AS MATERIALIZED (SELECT id FROM t WHERE id < min_id(CUT)), d AS (DELETE FROM t USING b WHERE b.id = t.id RETURNING 1) TABLE d',
    'SET plan_cache_mode = force_generic_plan; PREPARE p(bigint) AS DELETE FROM t WHERE id < $1; EXECUTE p(0); EXECUTE p(min_id(CUT))',
    'DO $$DECLARE c bigint := min_id(CUT); BEGIN DELETE FROM t WHERE id < c; END$$; TABLE plain EXCEPT TABLE t',
    'SET snowflake.enable_time_rewrite = off; DELETE FROM t WHERE get_ts(id) < CUT');

push @statements,
  'MERGE INTO t USING (SELECT) s ON get_ts(id) < CUT WHEN MATCHED THEN DELETE',
  'MERGE INTO t USING plain p ON p.id = t.id WHEN NOT MATCHED THEN INSERT DEFAULT VALUES WHEN MATCHED AND p.id <= (SELECT min(id) FROM plain WHERE id > 9) THEN UPDATE SET n = (get_ts(t.id) < CUT)::integer',
  'MERGE INTO t USING plain p ON p.id = t.id WHEN MATCHED AND t.id < min_id(CUT) THEN DELETE',
  'MERGE INTO t USING plain p ON p.id = t.id WHEN MATCHED AND t.id >= min_id(CUT) THEN DO NOTHING WHEN MATCHED THEN DELETE'
  if $server->sql('SHOW server_version_num') >= 150_000;

is(at_cut_off($_, 20) . ', ' . at_cut_off($_, 7), 'refused, 4', $_) for @statements;

# The same where every id is a snowflake_id_str.
$server->sql('CREATE DATABASE strings');
%database = (db => 'strings');
$tables =~ s/\b(?:bigint|snowflake_id)\b/snowflake_id_str/g;
$tables =~ s/(?=SELECT snowflake_adopt)/ALTER TABLE t ALTER id TYPE snowflake_id_str;/;
$server->sql("CREATE EXTENSION snowflake; $tables", %database);
is(at_cut_off($_, 20), 'refused', "as strings: $_") for @statements;
is(at_cut_off($_, 7), 4, "as strings, later: $_") for grep {/coalesce|OVER|[(]n, id[)]/} @statements;
%database = ();

# What each takes, with the cut-offs of 20 and 7 days.
my @others = (
    'DELETE FROM today WHERE id < min_id(CUT)' => 'refused, refused',
    'DELETE FROM today WHERE get_ts(id) < now()' => '3, 3',
    'DELETE FROM serials WHERE get_ts(id) < CUT' => 'refused, 3',
    'SET ROLE cleaner; DELETE FROM stamped WHERE created < CUT' => 'refused, 3',
    'DELETE FROM barrier WHERE created < CUT AND n = 1' => '0, 0',
    'CREATE POLICY old ON stamped AS RESTRICTIVE USING (get_ts(id) < CUT); SET ROLE cleaner; DELETE FROM stamped' => '0, 3',
    'DELETE FROM t WHERE id < min_id(CUT) AND id >= 1099511627776' => '0, 1',
    'DELETE FROM t WHERE id < min_id(CUT) AND id >= 0' => '3, 4',
    'DELETE FROM t WHERE get_ts(id) < CUT AND id > 1::bigint' => '2, 3',
    'DELETE FROM t USING t u WHERE u.id >= 0 AND t.id < min_id(CUT)' => 'refused, 4',
    'DELETE FROM t USING plain p WHERE p.id = t.id AND p.id > 1000 AND t.id < min_id(CUT)' => '0, 1',
    'DELETE FROM t WHERE id NOT IN (SELECT id FROM t WHERE get_ts(id) >= CUT OR id < 1099511627776)' => '0, 1',
    'DELETE FROM t WHERE get_ts(id) < CUT OR id = 2 OR id < 4' => '3, 4',
    'DELETE FROM t WHERE id IN (SELECT id FROM t WHERE get_ts(id) >= CUT AND id >= 1099511627776 LIMIT 10)' => '3, 2',
    'DELETE FROM t WHERE id IN (SELECT id FROM (SELECT * FROM t WHERE get_ts(id) < CUT) v WHERE id >= 0)' => '3, 4',
    'DELETE FROM t WHERE id IN (SELECT id FROM t WHERE id >= 0 GROUP BY id HAVING max(get_ts(id)) < CUT)' => '3, 4',
    'DELETE FROM t WHERE id < 9; DELETE FROM t WHERE id < (SELECT min(id) FROM t WHERE get_ts(id) >= CUT)' => '0, 1',
    'UPDATE t SET n = extract(year FROM get_ts(id)) WHERE id > 9' => '3, 3',
    'DELETE FROM t WHERE id <= least(min_id(CUT), 2)' => 'refused, 2',
    'DELETE FROM t WHERE (SELECT ts FROM decode_id(id)) < CUT' => 'refused, refused',
    'DELETE FROM lines WHERE t_id > 9; DELETE FROM lines WHERE get_ts(t_id) < CUT' => 'refused, 3',
    'UPDATE t SET n = extract(year FROM get_ts(CASE WHEN id < 1099511627776 THEN max_id(now()) ELSE id END))' => '6, 6',
    'DELETE FROM t WHERE id < 9; DELETE FROM plain p WHERE coalesce((SELECT max(id) FROM t WHERE id <= p.id), 0) < min_id(CUT)' => '3, 4',
    'DELETE FROM t WHERE (SELECT get_ts(id)) < CUT' => 'refused, refused',
    'DELETE FROM t WHERE (SELECT get_ts(id) < CUT)' => 'refused, refused',
    'DELETE FROM t WHERE (SELECT id < min_id(CUT))' => 'refused, 4',
    'DELETE FROM t WHERE CUT > ALL (SELECT get_ts(id) FROM (SELECT id FROM parted WHERE id <= t.id LIMIT 9) s)' => 'refused, refused',
    'INSERT INTO t TABLE plain ON CONFLICT (id) DO UPDATE SET n = 1 WHERE get_ts(t.id) < CUT' => 'refused, 4',
    'INSERT INTO t TABLE plain ON CONFLICT (id) DO UPDATE SET n = extract(year FROM get_ts(t.id))' => 'refused, refused',
    'INSERT INTO t TABLE plain ON CONFLICT (id) DO UPDATE SET n = 1' => '6, 6',
    'UPDATE t SET n = get_shard(id) + (decode_id(id)).sequence RETURNING get_ts(id)' => '6, 6',
    'UPDATE t SET n = 1 WHERE get_ts(id) > CUT' => '3, 2',
    'DELETE FROM plain WHERE get_ts(id) < CUT' => '3, 4',
    'SELECT FROM t WHERE get_ts(id) < CUT' => '3, 4');

while (my ($sql, $expected) = splice @others, 0, 2) {
    is(at_cut_off($sql, 20) . ', ' . at_cut_off($sql, 7), $expected, $sql);
}

# A time that leaves its query untested could be used for anything.  OLD is where the user may choose.
for my $condition (
    'id IN (SELECT id FROM (SELECT id, get_ts(id) FROM t OLD ORDER BY id LIMIT 10) s WHERE get_ts < CUT)',
    'id IN (SELECT id FROM (SELECT DISTINCT ON (id) id, (decode_id(id)).ts FROM t OLD) s WHERE ts < CUT)',
    'id IN (SELECT id FROM t, decode_id(id) d OLD AND d.ts < CUT)',
    'id IN (SELECT id FROM t OLD GROUP BY id HAVING max(get_ts(id)::date) < CUT)',
    'id NOT IN (SELECT max(id) FROM t OLD GROUP BY get_ts(id)::date) OR id = 3 OR id IN (SELECT min(id) FROM t WHERE id > 9)',
    (map {"$_ FROM parted OLD AND id <= t.id)"} 'CUT > (SELECT max(get_ts(id))', 'CUT > (SELECT get_ts(max(id))', 'CUT > ALL (SELECT get_ts(id)'))
{
    is(join(', ', map { at_cut_off("DELETE FROM t WHERE $condition" =~ s/OLD/WHERE $_/r, 7) } 'true', 'id >= 0'), 'refused, 4', $condition);
}
is(taken('UPDATE t SET n = extract(year FROM get_ts(id))'), 'refused', 'nor is such a time stored');

my $load = "LOAD 'snowflake'; SET plan_cache_mode = force_generic_plan; PREPARE p(bigint) AS DELETE FROM t WHERE id < \$1;";

is(taken("$load EXECUTE p($_)"), 3, "$_ is a plain number") for 1000, 2**31, 2**40 - 1, 2**40;
is(taken("$load DELETE FROM parted USING today WHERE parted.id < today.id"), 2, 'and so is the id of another row');
unlike($server->sql("$load EXPLAIN $_"), qr/counted/, "no guard: $_")
  for 'DELETE FROM t WHERE id = 17', 'UPDATE t SET n = 1 WHERE id < 1000', 'DELETE FROM plain WHERE id < min_id(now())';

like($server->sql("$load EXPLAIN DELETE FROM t WHERE id < (SELECT min(id) FROM t WHERE id >= min_id(now()))" =~ s/^/SET enable_seqscan = off;/r),
    qr/Limit.*One-Time Filter.*Index Only Scan/s, 'a subquery keeps its index');

like($server->sql("$load EXPLAIN DELETE FROM plain p WHERE NOT EXISTS (SELECT FROM t WHERE t.n = p.n AND get_ts(t.id) > now())"),
    qr/\A(?!.* OR ).*One-Time Filter/s, 'and a join its condition');

$server->refuses("DELETE FROM today WHERE id < min_id(now() - interval '90 days')",
    qr/55000: .* in today\.id .*HINT: .* AND id >= 1099511627776 .* AND id >= 0/s, 'the error says how to go on');

# A day of this layout's ids is fewer than a trillion, so a cut-off can lie among the counted values.
my $small = "'epoch=2026-01-01, time=41, shard=4, sequence=8'";

$server->sql("CREATE TABLE small (id bigserial); INSERT INTO small DEFAULT VALUES; SELECT snowflake_adopt('small', 'id', 5, $small)");
is(taken("DELETE FROM small WHERE id <= $_, $small)"), 'refused', "a cut-off on the day of the epoch: $_, ...)")
  for "max_id('2026-01-01Z'", "min_id('2026-01-01 12:00Z'", "min_id('2026-01-02Z'";
is(taken("INSERT INTO small VALUES (make_id('2026-01-02Z', 5, 0, $small)); DELETE FROM small WHERE id < min_id('2026-01-03Z', $small)"),
    2, 'whose next day has generated ids');

done_testing;
