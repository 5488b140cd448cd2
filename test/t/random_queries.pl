# Queries of random structure, on random tables and views, give the same rows with our planning on and off.
# RANDOM_QUERIES sets the length.  sql/time_differential.sql varies the layouts, zones and functions of time.
use strict;
use warnings;

use List::Util qw(max);
use Test::More;

use Snowflake::Random qw(pick chance shuffled fresh_name run_rounds);
use Snowflake::Server;

my $server = Snowflake::Server->launch('queries', conf => [ 'jit = off', 'autovacuum = on' ]);
my $version = $server->sql('SHOW server_version_num');
my $JUNE_1 = $server->sql(q{SELECT min_id('2026-06-01')});
my $MS = 1 << 23;
my $DAY = 86_400_000 * $MS;
my $OTHER_LAYOUT = q{'instagram, epoch=2011-08-26'};
my @TYPES = qw(id time int);

# Tables, views and the CTEs in reach, each with its name and its columns' names and types.
my @relations;
my $uses_twins;

# How often a choice is not the plain one.  Faults lie near the shapes that we rewrite, so mostly it is low.
my $variety;

# --- Expressions.  A scope has, for each type, the columns that they may use.

# Few values, a millisecond or a day apart, so that rows tie, join and lie on the bounds.
my %constants = (
    id => sub { $JUNE_1 + pick(0 .. 5) * $DAY + pick(0, 0, 1) * $MS + (pick(0 .. 2) << 10) . '::bigint' },
    time => sub { sprintf q{timestamptz '2026-06-0%d 00:00:00.%sZ'}, pick(1 .. 6), pick(qw(0 0 0 001 0005)) },
    int => sub { pick(0 .. 2) . '::integer' },
    op => sub { pick(qw(< <= = >= > < >= <>)) },
    direction => sub { pick('', '', '', 'DESC', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST') });

# [type] is a column, <type> a constant, and {name} one of those forms.  The first of each is the plain one.
my %forms = (
    id => [ ('[id]') x 10, '([id] + 1)', "([id] - $DAY)", '<id>', 'NULL::bigint', 'coalesce([id], <id>)' ],
    time => [
        ('[time]', 'get_ts([id])') x 4, ('({time} {shift})') x 6, 'get_ts({id})', 'bound.get_ts([id])',
        "get_ts([id], $OTHER_LAYOUT)", q{date_trunc('day', {time})}, '<time>', 'NULL::timestamptz',
        'coalesce({time}, <time>)', 'CASE WHEN {int} = 1 THEN {time} END' ],
    int => [ ('[int]') x 4, '<int>', '([int] + 1)', 'get_shard([id])' ],
    shift => [ q{+ interval '2 days'}, q{- interval '48 hours'}, q{+ interval '1 ms'} ],
    instant => [ ('<time>') x 6, '(SELECT <time>)', '<time>::date', '{time}' ],
    test => [
        ('{time} <op> {instant}') x 6, '{instant} <op> {time}', '{time} BETWEEN {instant} AND {instant}',
        '{time} IN ({instant}, {instant})', '{time}::date <op> <time>::date', '({time}, [id]) <op> (<time>, <id>)',
        '{time} IS NULL', '({time} IS NULL OR {test})', '{id} IS NOT NULL', '{id} <op> <id>', '{int} <op> <int>', '[int] IN (<int>, <int>)',
        'get_shard([id]) = <int>', 'get_shard([id]) IN (<int>, <int>)',
        ('({test} AND {test})', '({test} OR {test})') x 2, 'NOT ({test})' ],
    window => [ 'ORDER BY {order}', 'PARTITION BY {time}', 'PARTITION BY [int] ORDER BY {order}' ],
    order => [
        '{time} <direction>', '{time}, [id]', '{time} DESC, [id] DESC', '{time} <direction>, [id] <direction>',
        '[int], {time} <direction>', '{id} <direction>', '{id}, {time}' ]);

sub fill {
    my ($form, $scope, $least_variety) = @_;
    my $odds = max($variety, $least_variety // 0);

    1 while $form =~ s/\{(\w+)\}/chance($odds) ? pick(@{ $forms{$1} }) : $forms{$1}[0]/ge;
    $form =~ s{\[(\w+)\]}{pick(@{ $scope->{$1} // [] }) // "<$1>"}ge;
    return $form =~ s/<(\w+)>/$constants{$1}->()/ger;
}

sub merged {
    my @scopes = @_;
    my %merged;

    for my $scope (@scopes) {
        push @{ $merged{$_} }, @{ $scope->{$_} } for keys %$scope;
    }
    return \%merged;
}

sub condition {
    my ($depth, $scope) = @_;
    return fill('{test}', $scope) if $depth <= 0 || chance(0.9);

    my $type = pick(@TYPES);
    my $form = pick('EXISTS', 'NOT EXISTS', "{$type} IN", "{$type} <op> ALL");
    return fill($form, $scope) . ' (' . query(pick(0, 0, 1), [$type], $scope, 'test') . ')';
}

# --- Queries.  Each has columns of the given types, and may use those of an outer scope.

# How likely a query is to have each part, by its place.  We look furthest into a UNION ALL under a
# condition, whose arms are simple enough to be merged with it, and read from queries that are not.
my %odds = (
    top => { union => 0.15, where => 0.8, group => 0.1, order => 0.5 },
    from => { union => 0.75, where => 0.2, group => 0.2, order => 0.1 },
    arm => { union => 0.04, where => 0.1, group => 0.04, order => 0.06 },
    in_arm => { union => 0.1, where => 0.2, group => 0.15, order => 0.8 },
    test => { union => 0.2, where => 0.9, group => 0.1, order => 0.1 });

# Mostly an id and a time, since only then can we follow the one to the other.
sub some_types {
    return [qw(id time)] if !chance($variety * 0.8);
    return [ shuffled(chance(0.5) ? qw(id time) : (), map { pick(@TYPES, 'time') } 0 .. rand 1.3) ];
}

sub new_relation {
    my ($name, $types) = @_;
    my @columns = map {"c$_"} 1 .. @$types;
    return { name => $name, types => $types, columns => \@columns, list => join ', ', @columns };
}

sub aliased {
    my ($relation) = @_;
    my $alias = fresh_name('a');
    my %scope;

    push @{ $scope{ $relation->{types}[$_] } }, "$alias.$relation->{columns}[$_]" for 0 .. $#{ $relation->{types} };
    push @{ $scope{time} }, ("get_ts($alias.id)") x 4 if !$relation->{list};
    return ("$relation->{name} $alias" . ($relation->{list} ? " ($relation->{list})" : ''), \%scope);
}

sub source {
    my ($depth, $outer, $place) = @_;
    return aliased(pick(@relations)) if $depth <= 0 || chance($variety * 0.2);
    return join_of($depth - 1, $outer) if chance($variety * 0.25);

    my $types = some_types();
    my $query = query($depth - 1, $types, $outer, $place);
    return aliased(new_relation(%$outer ? "LATERAL ($query)" : "($query)", $types));
}

sub join_of {
    my ($depth, $outer) = @_;
    my $kind = pick('INNER', 'INNER', 'LEFT', 'LEFT', 'RIGHT', 'FULL');
    my ($one, $one_scope) = source($depth, $outer, 'from');
    my ($other, $other_scope) = source($depth - 1, $kind =~ /INNER|LEFT/ && chance(0.3) ? $one_scope : {}, 'from');
    my $scope = merged($one_scope, $other_scope);
    my $type = pick(qw(id id time time int));
    my $on = fill("{$type} " . pick('=', '<op>'), $one_scope) . fill(" {$type}", $other_scope);

    # PostgreSQL needs an equality of two columns for a full join.
    if ($kind eq 'FULL') {
        ($type) = grep { $one_scope->{$_} && $other_scope->{$_} } @TYPES;
        $kind = 'LEFT' if !$type || %$outer;
        $on = fill("[$type] = ", $one_scope) . fill("[$type]", $other_scope) if $type;
    }
    $on .= fill(' AND {test}', $scope) if chance(0.3);
    return ("($one $kind JOIN $other ON $on)", $scope);
}

# The clauses, and the scope that is left: the keys and some aggregates.
sub grouping {
    my ($scope) = @_;
    my %aggregates = (id => 'max([id])', time => pick('min', 'max') . '({time})', int => 'count(*)::integer');
    my %grouped = map { $_ => [ fill($aggregates{$_}, $scope) ] } @TYPES;
    return ('', \%grouped) if chance(0.5);

    my @keys;
    for my $type (grep { $scope->{$_} && chance(0.6) } @TYPES) {
        push @keys, fill($type eq 'time' ? '{time}' : "[$type]", $scope);
        $grouped{$type} = [ ($keys[-1]) x 3, @{ $grouped{$type} } ];
    }
    my $by = @keys ? sprintf pick('%s', '%s', 'ROLLUP (%s)', 'CUBE (%s)'), join ', ', @keys : '()';
    return (" GROUP BY $by" . (chance(0.3) ? fill(' HAVING {test}', \%grouped) : ''), \%grouped);
}

# PostgreSQL before 18 may take a key of grouping sets for constant, and then not sort by it.
sub may_sort {
    my ($query) = @_;
    return $version >= 180_000 || $query !~ /CUBE|ROLLUP/;
}

# With the scope for ORDER BY, unless that may name only the output.
sub selection {
    my ($depth, $types, $outer, $place) = @_;
    my ($from, $scope) = source($depth, $outer, $place eq 'arm' ? 'in_arm' : 'from');
    my $grouping = '';

    $from .= ' WHERE ' . condition($depth, merged($scope, $outer))
      if %$outer && chance(0.5) || chance($odds{$place}{where});
    if (chance($odds{$place}{group})) {
        ($grouping, $scope) = grouping($scope);
    }
    elsif (chance(0.08) && may_sort($from)) {
        my %windowed = (id => 'max([id]) OVER ({window})', int => '(count(*) OVER ({window}))::integer');
        $scope = merged($scope, { map { $_ => [ fill($windowed{$_}, $scope, 0.5) ] } sort keys %windowed });
    }
    elsif (chance(0.2)) {
        $scope = merged($scope, $outer);
    }

    # What an arm makes of a subquery's columns is where a union's numbering and the arm's can part.
    my $least_variety = $place eq 'arm' && $depth > 0 ? 0.7 : 0;
    my @outputs = map { fill($_ eq 'int' && chance(0.05) ? 'generate_series(0, 1)' : "{$_}", $scope, $least_variety) }
      @$types;
    my $distinct = chance(0.08) && may_sort("$from$grouping") ? 'DISTINCT ' : '';
    return ("SELECT $distinct" . join(', ', @outputs) . " FROM $from$grouping", $distinct ? undef : $scope);
}

sub set_operation {
    my ($depth, $types, $outer) = @_;
    my @depths = shuffled($depth, 0, chance($variety / 2) ? $depth : ());
    my @arms = map { '(' . query($_, $types, $outer, 'arm') . ')' } @depths;

    $arms[ rand @arms ] = fill('VALUES (' . join(', ', map {"<$_>"} @$types) . ')') if chance($variety * 0.1);
    return join chance($variety * 0.3) ? pick(' UNION ', ' INTERSECT ', ' EXCEPT ALL ') : ' UNION ALL ', @arms;
}

# Ties are either all taken or broken by every column, so that the rows do not depend on the plan.
# Some releases of PostgreSQL fail if they take min() or max() from an index under WITH TIES.
sub ordered {
    my ($types, $body, $scope) = @_;
    my $keys = fill($scope ? '{order}' : pick(1 .. @$types) . ' <direction>', $scope);
    my $query = "$body ORDER BY $keys";

    return "$query FETCH FIRST " . pick(1, 5) . ' ROWS WITH TIES' if chance(0.2) && $query !~ /min|max/;
    return join(', ', $query, 1 .. @$types) . pick('', '', ' LIMIT 3', ' LIMIT 10', ' LIMIT 10', ' OFFSET 2');
}

sub with_cte {
    my ($depth, @rest) = @_;
    my $cte = new_relation(fresh_name('w'), some_types());
    my $body = query($depth, $cte->{types}, {}, 'from');

    push @relations, ($cte) x 20;
    my $user = query($depth, @rest);
    splice @relations, -20;
    return "WITH $cte->{name} ($cte->{list}) AS " . pick('', 'MATERIALIZED ', 'NOT MATERIALIZED ') . "($body) $user";
}

sub query {
    my ($depth, $types, $outer, $place) = @_;
    return with_cte(pick(0, 1), $types, $outer, $place) if $depth > 1 && chance(0.06);

    my ($body, $scope) = $depth > 0 && chance($odds{$place}{union})
      ? set_operation($depth - 1, $types, $outer)
      : selection($depth, $types, $outer, $place);
    return chance($odds{$place}{order}) && may_sort($body) ? ordered($types, $body, $scope) : $body;
}

# The settings, the statement, and whether its rows have one right order.
sub random_case {
    $variety = pick(0.1, 0.1, 0.3, 0.5, 1);

    my $settings = join '', map { chance(0.6) ? '' : "SET $_; " } 'enable_seqscan = off', 'enable_sort = off', pick(
        map({"enable_$_ = off"} qw(hashjoin hashagg nestloop bitmapscan incremental_sort)),
        'enable_partitionwise_join = on', 'enable_partitionwise_aggregate = on', 'constraint_exclusion = on',
        q{timezone = 'America/New_York'});

    if (chance(0.04)) {
        my ($table, $scope) = aliased(pick(grep { !$_->{list} } @relations));
        my $change = pick("DELETE FROM $table", "UPDATE $table SET n = n");
        return ($settings, "$change WHERE " . condition(1, $scope) . ' RETURNING *', 'false');
    }
    my $query = query(pick(0, 1, 2, 3, 3, 3, 3), some_types(), {}, 'top');
    return ($settings, $query, $query =~ /, \d(?: LIMIT \d+| OFFSET \d)?$/ ? 'true' : 'false');
}

# --- Tables.  All have the columns id, at and n, in any order and with dropped ones between.

sub create_table {
    my ($name, $id_type, $generated, $options) = @_;
    my $at = $generated ? "at timestamptz GENERATED ALWAYS AS ($generated) STORED" : 'at timestamptz';
    my $columns = join ', ', shuffled("id $id_type", 'n integer', $at, 'gone text');
    my @indexes = (
        chance(0.9) ? pick('id', 'id', 'id DESC') : (),
        chance(0.25) ? pick('n, id', 'id, n', 'at', 'get_ts(id)', 'n, get_ts(id)') : ());

    return "CREATE TABLE $name ($columns) $options", "ALTER TABLE $name DROP gone",
      map {"CREATE INDEX ON $name ($_)"} @indexes;
}

# The key, and the bounds of the partitions.
sub partitioning {
    my $class = $uses_twins ? '' : 'snowflake_shard_ops';
    my $rest = sub { pick('DEFAULT', "FOR VALUES FROM ($_[0]) TO (MAXVALUE)") };
    my $middle = $JUNE_1 + pick(1 .. 4) * $DAY;

    return @{ pick(
        ([ 'RANGE (id)', "FOR VALUES FROM (MINVALUE) TO ($middle)", $rest->($middle) ]) x 3,
        [ 'RANGE (get_ts(id))', q{FOR VALUES FROM (MINVALUE) TO ('2026-06-03Z')}, $rest->(q{'2026-06-03Z'}) ],
        ([ "HASH (id $class)", map {"FOR VALUES WITH (MODULUS 2, REMAINDER $_)"} 0, 1 ]) x 2,
        [ 'LIST (n)', 'FOR VALUES IN (1)', 'DEFAULT' ]) };
}

# A child's time may be made otherwise than its parent's, in the one way that each version allows.
sub family {
    my ($name, $kind, $id_type, $generated) = @_;
    my ($key, @bounds) = $kind eq 'partitioned' ? partitioning() : ('', $kind eq 'inherited' ? ('') : ());
    my @statements = create_table($name, $id_type, $generated, $key && "PARTITION BY $key");
    my $may_differ = $version >= 160_000 ? $generated : !$generated;

    for my $bound (@bounds) {
        my $child = fresh_name("${name}_");
        my $its_time = $may_differ && chance(0.2) ? "get_ts(id, $OTHER_LAYOUT)" : $generated;

        push @statements, family($child, chance(0.15) ? $kind : 'plain', $id_type, $its_time),
          $key ? "ALTER TABLE $name ATTACH PARTITION $child $bound" : "ALTER TABLE $child INHERIT $name";
    }
    return @statements;
}

sub table {
    my ($kind) = @_;
    my $name = fresh_name('t');
    my $generated = chance(0.5)
      && pick(('get_ts(id)') x 4, 'bound.get_ts(id)', "get_ts(id - $DAY)", "get_ts(id, $OTHER_LAYOUT)");
    my @statements = family($name, $kind, pick(('bigint') x 6, 'snowflake_id', ('snowflake_id_str') x 2), $generated);
    my @rows = map { fill(chance(0.1) ? '(NULL, <int>, <time>)' : '(<id>, <int>, <time>)') } 1 .. 14;

    push @statements, "SELECT FROM load_rows('$name', \$\$" . join(', ', @rows) . '$$)';
    push @statements, "ALTER TABLE $name ALTER id SET DEFAULT next_id(1)" if chance(0.7);
    push @statements, "ANALYZE $name" if chance(0.5);
    if (chance(0.25)) {
        push @statements, "ALTER TABLE $name ENABLE ROW LEVEL SECURITY",
          fill("CREATE POLICY p ON $name USING ({test} OR n = 1)", { id => ['id'], time => ['at'], int => ['n'] }),
          chance(0.3) ? fill("CREATE POLICY q ON $name AS RESTRICTIVE USING (get_ts(id) <op> <time>)") : ();
    }
    push @relations, ({ name => $name, types => \@TYPES, columns => [qw(id at n)] }) x ($kind eq 'plain' ? 6 : 4);
    return @statements;
}

sub view {
    my $view = new_relation(fresh_name('v'), some_types());
    my $options = chance(0.15) ? 'WITH (security_barrier) ' : '';
    my $query = query(pick(0, 0, 1), $view->{types}, {}, pick('from', 'in_arm'));

    push @relations, $view;
    return "CREATE VIEW $view->{name} ($view->{list}) ${options}AS $query";
}

# In every fifth round, twins that are written in SQL stand in for all of our functions.
sub set_up {
    my ($seed) = @_;

    $uses_twins = $seed % 5 == 0;
    $variety = 0.5;
    @relations = ();
    my $statements = join ";\n", 'SET search_path = ' . ($uses_twins ? 'twins, public' : 'public'),
      map({ table($_) } qw(plain plain plain partitioned partitioned inherited)), map({ view() } 1 .. 5);
    return ($uses_twins ? $statements =~ s/bound[.]/twins./gr : $statements) . ";\nSET ROLE reader";
}

$server->sql(<<'SQL');
SELECT snowflake_bind_schema('bound', 1);
CREATE ROLE reader IN ROLE pg_read_all_data, pg_write_all_data;

CREATE SCHEMA twins;
CREATE FUNCTION twins.get_shard(id bigint) RETURNS integer RETURN (id >> 10) & 8191;
CREATE FUNCTION twins.get_ts(id bigint, layout text DEFAULT '') RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql
AS $$
BEGIN
    RETURN timestamptz '2011-08-24 21:07:01.721Z' + (id >> 23) * interval '1 ms' + length(layout) * interval '1 h';
END
$$;

-- Into the table and any that inherit from it.  Rows without an id are left out if they fit no partition.
CREATE FUNCTION load_rows(parent regclass, rows text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    columns text := (SELECT CASE attgenerated WHEN '' THEN 'id, n, at' ELSE 'id, n' END
                     FROM pg_attribute WHERE (attrelid, attname) = (parent, 'at'));
    loading text := format('INSERT INTO %s (%2$s) SELECT %2$s FROM (VALUES %s) v (id, n, at)', parent, columns, rows);
BEGIN
    EXECUTE loading;
    PERFORM load_rows(inhrelid, rows)
    FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
    WHERE inhparent = parent AND NOT relispartition;
EXCEPTION WHEN check_violation THEN
    EXECUTE loading || ' WHERE id IS NOT NULL';
END
$$;

CREATE FUNCTION outcome(settings text, statement text, is_ordered boolean, rewrite boolean)
    RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    one record;
    rows text[] := '{}';
BEGIN
    EXECUTE settings || 'SET snowflake.enable_time_rewrite = ' || rewrite;
    FOR one IN EXECUTE statement LOOP
        rows := rows || one::text;
    END LOOP;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN CASE WHEN is_ordered THEN rows ELSE ARRAY(SELECT unnest(rows) COLLATE "C" ORDER BY 1) END;
END
$$;

-- Of one case in 16, the plans are compared too.  One in 4 is also run beside a DELETE, which brings in the guards for
-- old serial values.
CREATE TABLE nothing ();
CREATE FUNCTION check_case(parts text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    settings text := parts[1];
    statement text := parts[2];
    is_ordered boolean := parts[3];
    expected text[] := outcome(settings, statement, is_ordered, false);
    got text[] := outcome(settings, statement, is_ordered, true);
    words text := CASE WHEN got = '{}' THEN 'empty' ELSE 'selective' END;
BEGIN
    IF got <> expected THEN
        RAISE E'the rows differ\n off: %\n on:  %', expected, got;
    END IF;
    IF length(statement) % 4 = 1 THEN
        got := outcome(settings, format('WITH d AS (DELETE FROM nothing), q AS (%s) TABLE q', statement), false, true);
        ASSERT got = ARRAY(SELECT unnest(expected) COLLATE "C" ORDER BY 1), format('beside a DELETE: %s', got);
    END IF;
    IF length(statement) % 16 = 0 THEN
        words := words || ' explained';
        statement := 'EXPLAIN ' || statement;
        IF outcome(settings, statement, true, false) <> outcome(settings, statement, true, true) THEN
            ASSERT current_schema <> 'twins', 'the plan of a query without our functions has changed';
            words := words || ' replanned';
        END IF;
    END IF;
    RETURN words;
END
$$;
SQL

my %share = run_rounds($server, count => $ENV{RANDOM_QUERIES} // 5000, round => 500, set_up => \&set_up,
    case => sub { map { $uses_twins ? s/bound[.]/twins./gr : $_ } random_case() });
cmp_ok($share{selective}, '>', 0.5, 'most queries select something');
cmp_ok($share{replanned}, '>', $share{explained} / 5, 'we change the plans of many');

done_testing;
