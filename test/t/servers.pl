# docs/servers.md and its scripts, on real servers, with load, crashes and bad clocks between the steps.
# Its part on Citus is in test/peers/citus_manual.pl, and its JavaScript in test/clients.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use IPC::Run ();
use Time::Local qw(timegm);

use Snowflake::Manual;
use Snowflake::Server;

# The subscribers' clocks are an hour behind.  They run, or no second worker would be started.
my $behind = sprintf '%+d', timegm(0, 0, 11, 1, 11, 2026) - time;
my @servers = map {
    Snowflake::Server->launch($_,
        bare => 1,
        clock => $_ eq 'a' ? Snowflake::Manual::clock() : $behind,
        conf => [ 'wal_level = logical', 'max_wal_senders = 6', 'wal_retrieve_retry_interval = 100ms' ])
} qw(hub a b);
my ($hub, $old_home, $new_home) = @servers;
my $page = 'docs/servers.md';
my $manual = Snowflake::Manual->new($page, @servers);

sub start_script {
    my ($script, @arguments) = @_;
    my $output = '';
    my $run = IPC::Run::start([ "examples/$script", map { ref ? $_->connection : $_ } @arguments ],
        '>&', \$output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

    return sub { return ($run->finish ? 'done: ' : 'failed: ') . $output };
}

sub move {
    my @arguments = @_;
    return start_script('move_shard.sh', @arguments)->();
}

sub generators_of {
    my ($shard) = @_;
    return join '+', map { $_->name } grep { ($_->attempt("SELECT next_id($shard)"))[0] } @servers;
}

sub set_up_as_owner {
    my ($set_up) = slurp_file($page) =~ /^```sql\n-- on b\n(.*?)^```/ms;
    is($set_up =~ s/(?:.*\n){2}\z//r, Snowflake::Manual::set_up() =~ s/.*\n\z//r, "the set-up has the README's first lines");

    $old_home->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN');
    my ($original, $restored) = map { +{ $old_home->new_database($_, 'owner') } } qw(original restored);
    my $migration = "${set_up}CREATE TABLE IF NOT EXISTS t (id bigint DEFAULT next_id()); GRANT SELECT, INSERT ON t TO app;";
    my $insert = q{INSERT INTO t DEFAULT VALUES RETURNING get_shard(id), get_ts(id) >= now(); TABLE snowflake.snowflake_health};

    # With -c the server gets it as one string, and so as one transaction.
    command_ok([ 'psql', '-X', '-c', "$migration $insert", $old_home->connection(%{$original}) ], "a database's owner runs it $_")
      for 'once', 'again';
    is($old_home->sql($insert, %{$original}, user => 'app'), '1|t', 'an ordinary role inserts and decodes');
    $old_home->refuses('SELECT next_id(0)', qr/42501: .* not claimed shard 0/, 'for that shard only', %{$original});

    my $dump = $old_home->basedir . '/original.dump';
    command_ok([ 'pg_dump', '-Fc', '--no-sync', '-f', $dump, $old_home->connection(%{$original}) ], 'the owner dumps it');
    command_ok([ 'pg_restore', '--exit-on-error', '-d', $old_home->connection(%{$restored}), $dump ], 'and restores it');
    $old_home->refuses($insert, qr/42501: this database is a copy/, 'the copy refuses', %{$restored});
    $old_home->refuses($set_up, qr/55000: claiming in a copy/, 'and the set-up does not change that', %{$restored});

    my $beside = $set_up =~ s/'1'/'2', force => true/r =~ s/, 1[)]/, 2)/r;
    like($old_home->sql("$beside$insert", %{$restored}), qr/^2[|]t\z/m, 'with force and a number of its own, it runs beside the original');
    my $handover = $old_home->sql(q{CALL snowflake.snowflake_hand_over('all')}, %{$original});
    like($old_home->sql("SELECT snowflake.snowflake_claim('1', after => '$handover'); $set_up SELECT next_id() > max(id) FROM t", %{$restored}),
        qr/^t\z/m, 'and with the handover it replaces it');
    return;
}

sub merge_by_replication {
    my @masters = ($old_home, $new_home);

    $hub->sql(q{SELECT snowflake.snowflake_claim('none')});
    for my $master (@masters) {
        $master->sql('CREATE PUBLICATION events FOR TABLE events');
        $hub->sql(sprintf 'CREATE SUBSCRIPTION %s CONNECTION $$%s$$ PUBLICATION events', $master->name, $master->connection);
    }
    my @writers = map { $_->session } (@masters) x 3;
    $_->submit("INSERT INTO events (note) SELECT generate_series(1, 20);\n" x 200) for @writers;
    $_->rows for @writers;

    my $summary = 'SELECT get_shard(id), count(*), sum(id) FROM events GROUP BY 1 ORDER BY 1';
    my $written = join "\n", map { $_->sql($summary) } @masters;
    like($written, qr/\A0[|]12001[|].*\n1[|]12000[|]/, 'each master wrote to its own shard, and the first kept its row');
    $hub->wait_until('count(*) >= 24001 FROM events');
    is($hub->sql("DROP SUBSCRIPTION a; DROP SUBSCRIPTION b; $summary"), $written, 'the hub has every row of both');
    return is($hub->log_count(qr/duplicate key|conflict/), 0, 'and met no conflict');
}

sub shard_from_a_column {
    like($hub->sql("EXPLAIN SELECT FROM posts WHERE $_"), qr/\A(?!.*posts_0).*posts_1/s, "one partition is read for $_")
      for q{id = make_id('2026-01-01', 3, 0)}, 'user_id = 31339 AND get_shard(id) = 31339 % 4';
    $hub->refuses('INSERT INTO posts VALUES (next_id(2), 31339)', qr/23514/, "an id must have its user's shard");
    is($hub->sql(<<~'SQL'), '8', 'a trigger serves a table that is partitioned by user');
        CREATE TABLE by_user (user_id bigint, id bigint, PRIMARY KEY (user_id, id)) PARTITION BY HASH (user_id);
        CREATE TABLE by_user_0 PARTITION OF by_user FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE by_user_1 PARTITION OF by_user FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE FUNCTION set_id() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := next_id(NEW.user_id % 4); RETURN NEW; END';
        CREATE TRIGGER set_id BEFORE INSERT ON by_user FOR EACH ROW EXECUTE FUNCTION set_id();
        CREATE TRIGGER set_id BEFORE INSERT ON posts FOR EACH ROW EXECUTE FUNCTION set_id();
        INSERT INTO by_user SELECT generate_series(1, 8);
        SELECT count(*) FROM by_user WHERE get_shard(id) = user_id % 4
        SQL
    return $hub->refuses('INSERT INTO posts (user_id) VALUES (1)', qr/0A000: moving row/, 'but not one that is partitioned by id');
}

sub create_shard {
    my ($shard) = @_;
    return "SELECT snowflake_bind_schema('shard_$shard', $shard);"
      . "CREATE TABLE shard_$shard.photos (id bigint PRIMARY KEY DEFAULT shard_$shard.next_id(), caption text);";
}

sub route {
    my ($shard, $home) = @_;
    return start_script('route_shard.sh', $hub, 'public.photos', 4, $home->name, $home, $shard, "shard_$shard.photos")->();
}

# Returns the ids that the shard's table has.
sub move_through_faults {
    my ($held) = @_;
    my @tables = ('shard_2.photos', q{shard_2."It's, liked"});
    my @move = ($old_home, $new_home, 2, @tables);
    my $likes = <<~"SQL";
        CREATE TABLE $tables[1] (id bigint DEFAULT shard_2.next_id(), t timestamptz DEFAULT now()) PARTITION BY RANGE (id);
        CREATE TABLE shard_2."All liked" PARTITION OF $tables[1] DEFAULT;
        SQL

    $old_home->sql("$likes INSERT INTO $tables[1] DEFAULT VALUES");
    $new_home->sql(create_shard(2) . "$likes INSERT INTO shard_2.photos VALUES (1); ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo'");
    like(move(@move[ 0 .. 3 ]), qr/\Afailed: .*liked" belongs to shard 2 too/, 'a move refuses to leave a table behind');
    for my $table ('shard_2.plain ()', 'public.child (photo bigint REFERENCES shard_2.photos)') {
        my ($name) = split / /, $table;

        $old_home->sql("CREATE TABLE $table");
        like(move(@move), qr/\Afailed: .*$name belongs to shard 2 too/s, "also $name, which draws no id");
        $old_home->sql("DROP TABLE $name");
    }
    like(move(@move), qr/\Afailed: .*liked" must be a plain table with a primary key/, 'or to publish one that could not be updated');
    $_->sql("ALTER TABLE $tables[1] ADD PRIMARY KEY (id)") for $old_home, $new_home;
    like(move(@move), qr/\Afailed: .*must be empty/, 'or to copy into one that has rows');
    $new_home->sql('TRUNCATE shard_2.photos');

    # One writer goes on until it is refused.  Another keeps the script waiting, after the handover, until the crash.
    my $writer = $old_home->session->submit(
        'DO $$BEGIN LOOP INSERT INTO shard_2.photos (caption) SELECT count(*) FROM generate_series(1, 50000); COMMIT; END LOOP; END$$');
    my $open = $old_home->session;
    $open->sql("BEGIN; LOCK $tables[1] IN ROW EXCLUSIVE MODE");
    my $first_try = start_script('move_shard.sh', @move);
    like(($writer->outcome)[1], qr/released shard 2/, 'the handover ends a running writer');
    $_->crash for $old_home, $new_home;
    like($first_try->(), qr/\Afailed: /, 'a crash stops the move');
    like(move($old_home, $hub, 2, 'public.events'), qr/\Afailed: .*another move of shard 2 is under way/, 'no other can take it up');

    $new_home->sql("UPDATE $tables[1] SET t = t + interval '1 s'");
    like(move(@move), qr/\Afailed: .*the tables differ/s, 'the tables are compared');
    is(generators_of(2), '', 'before the claim');
    $old_home->refuses($_, qr/55000: table shard_2.photos has moved/, "the old table refuses $_")
      for "INSERT INTO shard_2.photos VALUES ($held)", 'UPDATE shard_2.photos SET caption = 1', 'DELETE FROM shard_2.photos', 'TRUNCATE shard_2.photos';
    $new_home->sql("UPDATE $tables[1] SET t = t - interval '1 s'");

    like(move(@move), qr/\Adone: /, "the same command $_") for 'finishes the move', 'then does nothing';
    like(move(@move, 'public.events'), qr/\Afailed: .*events did not move with it/, 'but not with a further table');
    is($old_home->sql(q{TABLE pg_replication_slots; SELECT pubname FROM pg_publication})
          . $new_home->sql('SELECT subname FROM pg_subscription'), 'events', 'no slot, publication or subscription is left');
    like(move($old_home, $hub, 2, 'public.events'), qr/\Afailed: .*FROM does not hold shard 2/, 'the shard cannot leave twice');
    return split /\n/, $old_home->sql('SELECT id FROM shard_2.photos');
}

my $events = 'CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_id(), note text);';
set_up_as_owner();
$hub->sql(Snowflake::Manual::set_up() . $events);
$old_home->sql(Snowflake::Manual::set_up() . "$events INSERT INTO events DEFAULT VALUES");

# This example names no server, and needs only the README's set-up.
$manual->skip_until('The shard from a column');
$manual->run_until('Across databases');
shard_from_a_column();

$manual = Snowflake::Manual->new($page, @servers);
$manual->run_until('Claims');
$new_home->sql($events);
merge_by_replication();
$manual->run_until('Logical shards');
is($new_home->sql(q{SELECT get_ts(next_id(150)) > '2026-12-01 12:00:01Z'}), 't', 'the next holder starts after the handover');
is(generators_of(150), 'b', 'and is the only one');

$manual->skip_until('Across databases');
$manual->run_until('Citus');
$new_home->sql(q{SELECT snowflake.snowflake_claim('1, 3');} . create_shard(1) . create_shard(3));
my $parent = 'CREATE TABLE photos (id bigint NOT NULL, caption text) PARTITION BY HASH (id snowflake.snowflake_%sshard_ops);';
$hub->sql(sprintf $parent, 'twitter_');
like(route(1, $new_home), qr/\Afailed: .*operator class/, 'a class for another layout would misplace rows, and is refused');
$hub->sql('DROP TABLE photos; ' . sprintf($parent, '') . 'CREATE ROLE owner; ALTER TABLE photos OWNER TO owner');
$old_home->sql('ALTER TABLE shard_0.photos OWNER TO owner');
is(route($_, $_ % 2 ? $new_home : $old_home), 'done: ', "the hub routes shard $_") for 0 .. 3;
is($_->sql(q{SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname IN ('new_id', 'new_id_0', 'photos_0')}),
    'owner', "what that makes is the tables' owner's, who can dump it") for $hub, $old_home;
is($old_home->sql('SET ROLE app; INSERT INTO shard_2.photos DEFAULT VALUES RETURNING get_shard(id)'), 2, 'the application can use a shard');

# An id that an application will insert only after the move.  The old home's ids lead the last handover by a minute.
$old_home->sql(q{SELECT snowflake_advance(max_id(now() + interval '1 minute'))});
my $held = $old_home->sql('SELECT next_id(2)');
my @stored = move_through_faults($held);

$_->crash for $old_home, $new_home;
cmp_ok($new_home->sql('SELECT next_id(2)'), '>', $stored[-1], 'the new home is past every id of the old, though its clock is behind');
is(join(' ', map { generators_of($_) } 0 .. 3), 'a b b b', 'exactly one server generates for each shard');
like($old_home->sql(q{SELECT snowflake.snowflake_claim('100'), snowflake_bind_schema('public', 100); INSERT INTO events DEFAULT VALUES RETURNING get_shard(id)}),
    qr/^100\z/m, 'public can take a spare shard, and keep its rows');

like(route(2, $old_home), qr/\Afailed: .*released shard 2/, 'a shard is not routed to its old home');
is(route(2, $new_home), 'done: ', 'but to its new one');
push @stored, split /\n/, $hub->sql(<<~"SQL");
    INSERT INTO photos SELECT draw_id(n % 4), 'load' FROM generate_series(1, 200) n RETURNING id;
    INSERT INTO photos VALUES (draw_id(2), 'one'), (draw_id(2), 'two'), ($held, 'held') RETURNING id;
    SQL
is_deeply([ split /\n/, $hub->sql('SELECT id FROM photos ORDER BY id') ], [ sort { $a <=> $b } @stored ], 'no row is lost or doubled');
like($hub->sql("EXPLAIN VERBOSE SELECT caption FROM photos_2 WHERE $_->[0]"), qr/Remote SQL: .* WHERE .*$_->[1]/, "the home is sent $_->[0]")
  for [ 'get_sequence(id) = 1', 'get_sequence' ], [ q{get_ts(id) >= '2026-12-01'}, 'id >= \d+' ],
  [ q{get_ts(id) >= (SELECT now() - interval '1 hour')}, 'id >= .*\$1' ];

$manual = Snowflake::Manual->new($page, @servers);
$manual->skip_until('Leases');
$manual->run_until;
my $pool = $old_home->sql(q{SET ROLE app; CALL snowflake.snowflake_lease('500-507', '30 s') \gset} . "\nRESET ROLE; CALL snowflake.snowflake_hand_over('500-507')");
like($new_home->sql(<<~"SQL"), qr/^t\z/m, 'a pool moves by handover');
    SELECT snowflake.snowflake_claim('500-507', after => '$pool');
    CALL snowflake.snowflake_release('500-507');
    CALL snowflake.snowflake_lease('500-507', '30 s') \\gset
    SELECT :'valid_from' > timestamptz '$pool'
    SQL

$old_home->stop;
is($hub->sql("SELECT caption FROM photos WHERE id = $held"), 'held', 'a lookup needs only its own server');

done_testing;
