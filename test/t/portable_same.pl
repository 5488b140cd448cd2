# The SQL edition answers as the extension does: the same values and SQLSTATEs.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Portable;
use Snowflake::Server;

my $server = Snowflake::Server->launch('both', conf => ['jit = off']);
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE guest');
my @editions = map { $server->session(db => $_) } 'postgres', { Snowflake::Portable::database($server, 'portable') }->{db};

# The words of an error may differ.
my $helpers = slurp_file('sql/setup.sql') =~ s/RETURN concat_ws.*/RETURN SQLSTATE;/r;
$_->sql($helpers) for @editions;

sub same {
    my ($sql, $name) = @_;

    $_->submit($sql) for @editions;
    my ($extension, $portable) = map { [ split /\n/, $_->rows ] } @editions;
    my @differences = map {"extension: $extension->[$_]\nedition:   $portable->[$_]\n"}
      grep { $extension->[$_] ne ($portable->[$_] // '') } 0 .. $#{$extension};

    is(join('', splice(@differences, 0, 10)) . @{$portable}, scalar @{$extension}, $name);
    return @{$portable};
}

# The extension's own tests, a paragraph at a time, but for what the SQL edition lacks: some functions,
# the same plans, and layouts of under 2,000 ids a second.
my $lacking = qr/id_to_text|estimated_rows|snowflake_rewind|lastval|CREATE FUNCTION mislabelled|DROP FUNCTION|For ANALYZE/;
for my $file (qw(sql/decode.sql sql/generate.sql)) {
    my $tests = slurp_file($file) =~ s/^(?:\\i|SELECT scans).*\n//gmr =~ s/time=31, sequence=10/time=30, sequence=11/r;

    for my $paragraph (grep { !/$lacking/ } split /\n\n/, $tests) {
        same($paragraph, "$file: " . substr $paragraph =~ s/\s+/ /gr, 0, 60);
    }
}

is_deeply([ same(<<~'SQL', 'the generator beside settings and rights') ], [ split /\n/, <<~'OUT' ], 'and rightly');
    SELECT try('current_shard()');
    SET snowflake.shard = ' 7 ';
    SELECT current_shard(), get_shard(next_id(current_shard()));
    RESET snowflake.shard;
    SELECT try('next_id(current_shard())');
    SELECT try(call) FROM unnest(ARRAY['snowflake_advance(NULL)', 'snowflake_advance(-1)', 'snowflake_advance(1, NULL)',
        $$snowflake_advance(min_id(now() + '25 hours'))$$, $$snowflake_advance(1) IS NULL$$]) call;
    BEGIN READ ONLY;
    SELECT try('next_id(5)'), try('next_ids(5, 1)'), try('snowflake_advance(1)');
    ROLLBACK;
    SELECT snowflake_advance(max_id(now() + '1 hour'));
    SELECT get_ts(next_id(5)) - now() BETWEEN '59 minutes' AND '61 minutes';
    SET ROLE guest;
    SELECT try('snowflake_advance(1)'), get_shard(next_id(5));
    RESET ROLE
    SQL
    55000
    7|7
    55000

    22003
    22004
    22023
    false
    25006|25006|25006

    t
    42501|5
    OUT

my @signatures = same(<<~'SQL', 'the signatures');
    SELECT concat_ws(' ', proname, regexp_replace(pg_get_function_arguments(oid), '(?<=layout DEFAULT )[^,]*|::\w+|, OUT .*', '', 'g'),
                     provolatile, proparallel, proretset, CASE WHEN proname <> 'decode_id' THEN prorettype::regtype END)
    FROM pg_proc WHERE proname ~ '^(next_ids?|current_shard|get_(ts|shard|sequence)|(decode|make|min|max)_id|make_shard|snowflake_advance)$'
      AND pronamespace = 'public'::regnamespace ORDER BY 1
    SQL
cmp_ok(scalar @signatures, '>=', 14, 'of every function');

my @typed = slurp_file('sql/layouts.sql') =~ /unnest\((ARRAY\[.*?\])(?:::snowflake_layout\[\])?\) (?:typed|layout)/sg;
my $typed = '(' . join(' || ', map {"${_}::text[]"} @typed) . ')';
my @calls = same(slurp_file('test/editions_differential.sql') =~ s/:layouts/$ENV{LAYOUTS} || 150/ger =~ s/:typed/$typed/r,
    'seeded calls of every pure function');

for my $outcome (qw(NULL 22003 22008 22023 22P02 54000)) {
    ok(scalar grep({/ => $outcome$/} @calls), "some of which give $outcome");
}
for my $function (qw(get_ts get_shard get_sequence decode_id make_id make_shard min_id max_id)) {
    cmp_ok(scalar grep({ /^$function[(]/ && !/ => (?:NULL|22\w{3})$/ } @calls), '>', 10, "and many a value of $function");
}

my $portable = $editions[1];
like(($portable->submit(q{SELECT next_id(1, 'instagram, tick=10ms, epoch=2026-01-01, sequence=4')})->outcome)[1],
    qr/0A000: .* needs the extension snowflake/, 'a layout that it cannot generate for names the extension');
like(($portable->submit(q{SELECT get_ts(1, 'twiter')})->outcome)[1], qr/22P02: .*HINT: .* the extension snowflake/s,
    'as does one that it cannot read');

$portable->sql('CREATE TABLE photos (id bigint PRIMARY KEY); SET enable_seqscan = off');
like($portable->sql(q{SELECT scans($$SELECT * FROM photos WHERE id >= min_id(now() - interval '1 hour', 'twitter')$$)}),
    qr/Index Cond: [(]id >= CASE/, 'min_id is inlined, and its range uses the primary key');
for my $decoder (qw(get_ts get_shard get_sequence)) {
    my $plan = $portable->sql("EXPLAIN (VERBOSE) SELECT $decoder(id), $decoder(id, 'twitter, epoch=2026-01-01') FROM photos");
    is(join(' ', grep { $_ ne 'report' } $plan =~ /(?:snowflake_internal[.]|\bget_)(\w+)[(]/g), '', "$decoder is inlined");
}

# An omitted layout is refused once another is in use.
my %mixed = Snowflake::Portable::database($server, 'mixed');
my $omitted = qr/42P08: min_id and max_id need a layout.*HINT: .*'twitter, epoch=2026-01-01'/s;
my $other = q{'twitter, epoch=2026-01-01'};
$server->sql(<<~"SQL", %mixed);
    CREATE TABLE photos (id bigint DEFAULT next_id(5, 'Instagram') CHECK (id > min_id('2020-01-01')), layout snowflake_layout DEFAULT 'js53',
        at timestamptz DEFAULT now(), bound bigint GENERATED ALWAYS AS (max_id(at)) STORED, seen timestamptz GENERATED ALWAYS AS (get_ts(id, $other)) STORED);
    CREATE TABLE visits (at timestamptz DEFAULT now());
    CREATE INDEX ON visits (min_id(at));
    CREATE PROCEDURE expire(cut_off timestamptz) LANGUAGE plpgsql AS 'BEGIN DELETE FROM tweets WHERE id < min_id(cut_off); END';
    SQL
my $neighbour = $server->session(%mixed);
$neighbour->sql("CREATE TEMP TABLE mine (id bigint DEFAULT next_id(5, $other))");
is($server->sql('SELECT min_id(now()) < max_id(now())', %mixed), 't', "decoding in another layout, or another session's table, is no use of it");
$server->refuses("BEGIN; CREATE FUNCTION next_id() RETURNS bigint RETURN next_id(5, $other); SELECT max_id(now())", $omitted, 'a function that generates is', %mixed);
$server->sql("CREATE TABLE tweets (id bigint DEFAULT next_id(5, $other) CHECK (id > min_id('2026-02-01', $other))); INSERT INTO tweets DEFAULT VALUES", %mixed);
$server->refuses($_, $omitted, "and a DEFAULT: $_", %mixed)
  for q{DELETE FROM tweets WHERE id < min_id(now() - interval '90 days')}, q{DELETE FROM tweets USING photos WHERE tweets.id <= max_id('2026-01-01')},
  'CALL expire(now())';
my $writes = 'INSERT INTO photos DEFAULT VALUES; INSERT INTO visits DEFAULT VALUES; REINDEX TABLE visits; SELECT count(*) FROM tweets';
is($server->sql($writes, %mixed), 1, 'tables that were stored with such a call take writes');
my %restored = $server->new_database('restored', 'owner');
$server->sql('\i ' . $server->dump_database('mixed'), %restored);
is($server->sql($writes, %restored), 1, 'and restore');
like($portable->sql(q{SELECT scans($$SELECT * FROM photos WHERE id >= min_id(now() - interval '1 hour')$$)}),
    qr/Index Cond: [(]id >= CASE(?!.*only_layout)/s, 'where the default is the only layout, the check is over once the range is planned');

done_testing;
