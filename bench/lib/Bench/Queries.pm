package Bench::Queries;

# The section that times each query by the time in an id against its twin, written by hand on the id.
# QUERIES='LIMIT 20' picks the queries that have that text.

use strict;
use warnings;

use File::Temp;

use Bench::Measure qw($MILLION fixed in_new_database interleave median output ratio scaled sql table);

# In a query, SOURCE and TIME stand for a way to reach the rows and their time.  After it come its
# parameters, as expressions over the table "marks".
my $sum = 'SELECT sum(payload) FROM SOURCE WHERE';
my $page = 'SELECT id, payload FROM SOURCE';
my $id_range = "$sum id >= \$1 AND id < \$2";
my $newest = ["$page ORDER BY id DESC LIMIT 20"];
my $one_day = [ $id_range, 'min_id(day)', 'min_id(next_day)' ];
my $next_page = [ "$page WHERE (TIME, id) < (\$1, \$2) ORDER BY TIME DESC, id DESC LIMIT 20", 'get_ts(ids[1])', 'ids[1]' ];
my @queries = (
    [ 'a range of one hour',
        [ "$sum TIME >= \$1 AND TIME < \$2", 'day', q{day + '1 hour'} ],
        [ $id_range, 'min_id(day)', q{min_id(day + '1 hour')} ] ],
    [ '`ORDER BY get_ts(id) DESC LIMIT 20`', ["$page ORDER BY TIME DESC LIMIT 20"], $newest ],
    [ '`ORDER BY get_ts(id) DESC, id DESC LIMIT 20`', ["$page ORDER BY TIME DESC, id DESC LIMIT 20"], $newest ],
    [ '`(get_ts(id), id) < (...)`, in that order', $next_page,
        [ "$page WHERE id < \$1 ORDER BY id DESC LIMIT 20", 'ids[1]' ] ],
    [ 'the same, to a twin that also has `id >= 0`', $next_page,
        [ "$page WHERE id >= 0 AND id < \$1 ORDER BY id DESC LIMIT 20", 'ids[1]' ] ],
    [ '`max(get_ts(id))`', ['SELECT max(TIME) FROM SOURCE'], ['SELECT get_ts(max(id)) FROM SOURCE'] ],
    [ "`now() - get_ts(id) < interval '1 hour'`",
        [ "$sum now() - TIME < \$1", q{interval '1 hour'} ],
        [ "$sum id > max_id(now() - \$1)", q{interval '1 hour'} ] ],
    [ "`date_trunc('day', get_ts(id)) = ...`", [ "$sum date_trunc('day', TIME) = \$1", 'day' ], $one_day ],
    [ '`get_ts(id)::date = ...`', [ "$sum TIME::date = \$1", 'day::date' ], $one_day ],
    [ 'a day `AT TIME ZONE`',
        [ "$sum TIME AT TIME ZONE 'Europe/Paris' >= \$1 AND TIME AT TIME ZONE 'Europe/Paris' < \$2",
            map {"$_ AT TIME ZONE 'Europe/Paris'"} qw(day next_day) ],
        $one_day ],
    [ '`get_ts(id) IN` three times',
        [ "$sum TIME IN (\$1, \$2, \$3)", map {"get_ts(ids[$_])"} 1 .. 3 ],
        [ "$sum id BETWEEN \$1 AND \$2 OR id BETWEEN \$3 AND \$4 OR id BETWEEN \$5 AND \$6",
            map { ("min_id(get_ts(ids[$_]))", "max_id(get_ts(ids[$_]))") } 1 .. 3 ] ],
    [ 'a policy that shows the last hour',
        ['SELECT sum(payload) FROM POLICY_by_time'], ['SELECT sum(payload) FROM POLICY_by_id'] ]);

# "policy" names the views through which a policy applies.
my %plain = (source => 'events', time => 'get_ts(id)', policy => 'events');
my %daily = (source => 'daily', time => 'get_ts(id)', policy => 'daily');
my %bound = (source => 'events', time => 'bound3000.get_ts(id)', policy => 'bound');
my %stored = (source => 'stored', time => 'created_at', policy => 'stored');
my @ways = (
    { title => 'Plain', %plain },
    { title => 'Partitioned', %daily },
    { title => 'View', source => 'daily_view', time => 'created_at' },
    { title => '`UNION ALL`', source => 'both_tables', time => 'created_at' },
    { title => 'Bound', %bound },
    { title => 'Generated column', %stored },
    { title => 'Generic plan', %plain, measure => \&generic_plan },
    { title => 'Generic, partitioned', %daily, measure => \&generic_plan },
    { title => 'First query', %plain, measure => \&first_query },
    { title => 'First, partitioned', %daily, measure => \&first_query },
    { title => 'Plain, from a client', %plain, measure => \&from_a_client },
    { title => 'Bound, from a client', %bound, measure => \&from_a_client },
    { title => 'Plain, rewrite off', %plain, measure => \&rewrite_off });

sub create_tables {
    my ($rows) = @_;

    return sql(<<~"SQL");
        CREATE TABLE events (id bigint PRIMARY KEY, payload integer);
        CREATE TABLE archive (LIKE events INCLUDING ALL);
        CREATE TABLE stored (LIKE events INCLUDING ALL, created_at timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED);
        CREATE STATISTICS stored_time ON (get_ts(id)) FROM stored;
        CREATE TABLE daily (LIKE events INCLUDING ALL) PARTITION BY RANGE (id);
        SELECT format('CREATE TABLE daily_%s PARTITION OF daily FOR VALUES FROM (%s) TO (%s)',
                      age, min_id(current_date - age), min_id(current_date - age + 1))
        FROM generate_series(0, 33) age \\gexec

        INSERT INTO events SELECT make_id(now() - interval '33 days' * g / $rows, g % 16, 0), g FROM generate_series($rows - 1, 0, -1) g;
        INSERT INTO archive SELECT make_id(get_ts(id) - interval '33 days', 0, 0), payload FROM events WHERE payload < $rows / 10;
        INSERT INTO stored TABLE events;
        INSERT INTO daily TABLE events;
        CREATE VIEW daily_view AS SELECT *, get_ts(id) AS created_at FROM daily;
        CREATE VIEW both_tables AS SELECT *, get_ts(id) AS created_at FROM events UNION ALL SELECT *, get_ts(id) FROM archive;
        CREATE TABLE marks AS
            SELECT day, day + '1 day' AS next_day, ARRAY(SELECT id FROM events WHERE payload IN ($rows / 5, $rows / 3, $rows / 2)) AS ids
            FROM date_trunc('day', now() - interval '10 days') day;
        VACUUM ANALYZE;
        CHECKPOINT
        SQL
}

# A view is read under its owner's policies, so one connection can take turns between two.
sub create_policy {
    my ($table, $name, $condition) = @_;

    return sql(<<~"SQL");
        DROP ROLE IF EXISTS $name; CREATE ROLE $name; GRANT SELECT ON $table TO $name;
        ALTER TABLE $table ENABLE ROW LEVEL SECURITY;
        CREATE POLICY $name ON $table TO $name USING ($condition);
        CREATE VIEW $name AS TABLE $table; ALTER VIEW $name OWNER TO $name
        SQL
}

# The text with its parameters still open, and their values as literals.
sub instantiate {
    my ($way, $template, @parameters) = @_;
    my @values = @parameters ? sql('SELECT ' . join(', ', map {"format('%L::%s', $_, pg_typeof($_))"} @parameters) . ' FROM marks') : ();

    return { text => $template =~ s/(SOURCE|TIME(?! ZONE)|POLICY)/$way->{lc $1}/gr, values => \@values };
}

sub with_literals {
    my ($query) = @_;
    return $query->{text} =~ s/\$(\d)/$query->{values}[$1 - 1]/gr;
}

# These return the twin's seconds, and the ratio of the query to it.
sub race {
    my ($preparation, $query, $twin) = @_;
    my ($seconds, $ratio) = sql("$preparation; SELECT * FROM race(\$\$$query\$\$, \$\$$twin\$\$, '0.6 s')");
    return ($seconds, fixed(2, $ratio));
}

sub planned_each_time {
    my (@pair) = @_;
    return race('', map { with_literals($_) } @pair);
}

sub rewrite_off {
    my (@pair) = @_;
    return race('SET snowflake.enable_time_rewrite = off', map { with_literals($_) } @pair);
}

# pgbench draws one of the two at random, so they take turns.
sub from_a_client {
    my (@pair) = @_;
    my @scripts = map { File::Temp->new } @pair;

    syswrite $scripts[$_], with_literals($pair[$_]) for 0, 1;
    my ($own_ms, $twin_ms) = output('', qw(pgbench -n -T2), map {"-f$_"} @scripts) =~ /^ - latency average = (\S+)/mg;
    return ($twin_ms / 1000, fixed(2, $own_ms / $twin_ms));
}

sub generic_plan {
    my (@pair) = @_;
    my (@prepared, @executed);

    for my $i (0, 1) {
        my @values = @{ $pair[$i]{values} };
        push @prepared, "PREPARE q$i " . in_brackets(map {s/.*:://r} @values) . " AS $pair[$i]{text}";
        push @executed, "EXECUTE q$i " . in_brackets(@values);
    }
    return race(join('; ', 'SET plan_cache_mode = force_generic_plan', @prepared), @executed);
}

sub in_brackets {
    my (@items) = @_;
    return @items ? '(' . join(', ', @items) . ')' : '';
}

# The query has to load the library, so its twin does too.  Every call of sql() is a new connection.
sub first_query {
    my ($query, $twin) = @_;
    my $first = sub {
        my ($statement) = @_;
        return sub { (sql("SELECT seconds('SELECT 1'); SELECT seconds(\$\$$statement\$\$)"))[-1] };
    };
    my %samples = interleave({ seconds => 1.2 },
        query => $first->(with_literals($query)),
        twin => $first->(q{LOAD 'snowflake'; } . with_literals($twin)));

    return (median($samples{twin}[0]), ratio($samples{query}[0], $samples{twin}[0]));
}

sub measure {
    my ($way, @pair) = @_;

    return if $pair[0][0] =~ /POLICY/ && !$way->{policy};
    return ($way->{measure} // \&planned_each_time)->(map { instantiate($way, @{$_}) } @pair);
}

sub time_queries {
    my $rows = scaled(3 * $MILLION);
    my @header = ('', map { $_->{title} } @ways);
    my @wanted = grep { index($_->[1][0], $ENV{QUERIES} // '') >= 0 } @queries;
    my (@ratios, @twins);

    die "no query has the text $ENV{QUERIES}\n" if !@wanted;
    in_new_database(sub {
        create_tables($rows);
        for my $way (\%plain, \%daily, \%bound, \%stored) {
            create_policy($way->{source}, "$way->{policy}_by_time", "$way->{time} > now() - interval '1 hour'");
            create_policy($way->{source}, "$way->{policy}_by_id", q{id > max_id(now() - interval '1 hour')});
        }
        for my $query (@wanted) {
            my ($title, @pair) = @{$query};
            my @cells = map { [ measure($_, @pair) ] } @ways;

            push @ratios, [ $title, map { $_->[1] // '' } @cells ];
            push @twins, [ $title, map { @{$_} ? fixed(0, $_->[0] * $MILLION) : '' } @cells ];
        }
    });
    table('Queries by time on ' . fixed(0, $rows) . ' rows of 34 days, as ratios to their twins on `id`', \@header, @ratios);
    return table('Those twins, in microseconds', \@header, @twins);
}

1;
