package Snowflake::Stored;

# A database in which a release has stored something of every feature that it had, and the
# checks that it is still whole and usable.

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils qw(command_ok slurp_file);
use Test::More;

use Snowflake::Witness;

my $CATALOG = slurp_file('test/catalog.sql');
my $fresh_catalog;

# The options for a server that holds it.  The clock is frozen, and the ids will lead it by an hour.
sub server_options {
    return (bare => 1, clock => '2027-01-01 00:00:00', cached_clock => 1, conf => [ 'jit = off', 'shared_buffers = 32MB' ]);
}

# Makes the database with whichever release is installed.  Its owner is no superuser,
# the role "app" has grants, and "guest" has none.
sub new {
    my ($class, $server, $db) = @_;
    my $self = bless { server => $server, db => $db, witness => Snowflake::Witness->new }, $class;

    $server->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE guest LOGIN') if !$server->sql(q{SELECT to_regrole('owner')});
    $server->new_database($db);
    $self->sql(slurp_file('test/every_feature.sql'));
    $self->sql(<<~'SQL', user => undef);
        CREATE VIEW problems AS SELECT problem, (SELECT count(*) >= 0 FROM snowflake_status) AS status FROM snowflake_columns;
        CREATE VIEW plan AS SELECT snowflake_adopt('photos', 'id', 6, dry_run => true);
        ALTER VIEW problems OWNER TO owner;
        ALTER VIEW plan OWNER TO owner;
        GRANT SELECT ON problems, plan TO app;

        REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner, app;
        SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM app', oid::regprocedure)
        FROM pg_proc WHERE proname = 'snowflake_adopt' \gexec
        REVOKE SELECT ON snowflake_status FROM PUBLIC;
        GRANT SELECT ON snowflake_status TO owner, app WITH GRANT OPTION;
        GRANT UPDATE ON SEQUENCE snowflake_horizon TO app;
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;
        SQL
    $self->sql(q{SELECT snowflake_advance(min_id(now() + interval '1 hour'))});
    $self->{bound_by_1_0} = $self->version eq '1.0';
    $self->{$_} = $self->sql("TABLE $_") for qw(contents defaults);
    $self->add_features_of_1_1 if $self->version ne '1.0';
    $self->draw('ids under ' . $self->version);
    return $self;
}

sub add_features_of_1_1 {
    my ($self) = @_;

    $self->sql('GRANT EXECUTE ON ALL ROUTINES IN SCHEMA public TO owner', user => undef);
    $self->sql(<<~'SQL');
        CREATE TABLE logs (id bigint PRIMARY KEY DEFAULT next_id(6)) PARTITION BY RANGE (id);
        CREATE TABLE logs_2026_12_01 PARTITION OF logs FOR VALUES FROM (min_id('2026-12-01Z')) TO (min_id('2026-12-02Z'));
        SELECT snowflake_maintain_partitions('logs', '1 day');
        INSERT INTO logs VALUES (DEFAULT), (min_id('2026-12-01Z'));
        SQL
    $self->{logs} = $self->sql('SELECT tableoid::regclass, id FROM logs ORDER BY id');
    $self->{$_} = $self->sql("TABLE $_") for qw(contents defaults);
    return $self->claim_and_lease;
}

sub with_long_leases {
    my ($self, $sql) = @_;
    return $self->sql("SET snowflake.failover_margin = 0; SET ROLE owner; $sql", user => undef);
}

# Holds the shards 0 to 99, has released 100 to 109, and has leased 100.
sub claim_and_lease {
    my ($self) = @_;

    $self->sql(q{SELECT snowflake_claim('0-109', force => true); CALL snowflake_release('100-109')});
    $self->{lease_start} = (split /[|]/, $self->with_long_leases(q{CALL snowflake_lease('100', '30 days')}))[1];
    $self->{leased_by_1_1} = $self->version eq '1.1';
    $self->{shards} = $self->sql('TABLE snowflake_shards');
    return;
}

# The same data, as it is now, in another place.  Options: server, db, and lacks_grants.
sub copy {
    my ($self, %options) = @_;
    return bless { %{$self}, witness => $self->{witness}->copy, %options }, ref $self;
}

# The rows and the messages, as the owner unless the option "user" says otherwise.  While
# $self->{session} is set, the owner keeps that one connection, which is much quicker.
sub attempt {
    my ($self, $sql, %options) = @_;

    return $self->{session}->submit($sql)->outcome if $self->{session} && !%options;
    return $self->{server}->attempt($sql, db => $self->{db}, user => 'owner', %options);
}

sub sql {
    my ($self, $sql, %options) = @_;
    my ($rows, $messages) = $self->attempt($sql, %options);

    croak "$messages\nin: $sql" if $messages =~ /ERROR|FATAL|error/;
    return $rows;
}

sub messages {
    my ($self, $sql, %options) = @_;
    return ($self->attempt($sql, %options))[1];
}

sub version {
    my ($self) = @_;
    return $self->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'});
}

# From the given connection, or else from a new one.
sub draw {
    my ($self, $name, $session) = @_;
    return $self->{witness}->draw($session // $self, $name);
}

# What needs no update and writes nothing, and so holds on a standby too.
sub check_rows {
    my ($self, $name) = @_;

    is_deeply([ split /\n/, $self->sql('TABLE contents') ], [ split /\n/, $self->{contents} ],
        "$name: every row and index is in its place");
    is($self->sql('SELECT tableoid::regclass, id FROM logs ORDER BY id'), $self->{logs}, "$name: also in partitions by time")
      if $self->{logs};
    return;
}

sub check_ids {
    my ($self, $name) = @_;
    my $logs = $self->{logs} ? 'INSERT INTO logs DEFAULT VALUES' : '';

    $self->draw("$name: ids are past those before");
    is($self->messages("BEGIN; CALL insert_everywhere(); $logs; ROLLBACK"), '', "$name: every DEFAULT works");
    is($self->sql('TABLE defaults'), $self->{defaults}, "$name: and is known");
    like($self->messages('INSERT INTO tweets (message) VALUES (1)'), qr/23514/, "$name: a check on a decoder holds");
    is($self->sql('SELECT count(problem), bool_and(status) FROM problems'), '0|t', "$name: a view on ours works");
    return;
}

sub check_shards {
    my ($self, $name) = @_;

    is($self->sql('TABLE snowflake_shards'), $self->{shards}, "$name: the claims and the lease are there");
    like($self->messages('SELECT next_id(101)'), qr/42501: .* released/, "$name: a released shard is refused");
    like($self->messages('SELECT next_id(110)'), qr/42501/, "$name: as is one that was never claimed");
    like($self->messages(q{CALL snowflake_lease('100', '1 min')}), qr/53400/, "$name: the leased shard is not given again");

    is($self->sql("CALL snowflake_renew_lease(100, '$self->{lease_start}', '1 min')"),
        $self->sql('SELECT max(valid_until) FROM snowflake_shards'), "$name: a short renewal keeps the span that 1.1 gave")
      if delete $self->{leased_by_1_1};
    my $duration = ++$self->{renewals} + 30 . ' days';
    $self->with_long_leases("CALL snowflake_renew_lease(100, '$self->{lease_start}', '$duration')");
    is($self->sql("SELECT valid_until - valid_from >= '$duration' FROM snowflake_shards WHERE lessee = 'owner'"),
        't', "$name: the lease is renewed");
    $self->{shards} = $self->sql('TABLE snowflake_shards');
    return;
}

# Between the restart and the update.
sub check_waiting {
    my ($self, $name) = @_;
    local $self->{session} = $self->{server}->session(db => $self->{db}, user => 'owner');

    $self->check_rows($name);
    if ($self->version eq '1.0') {
        like($self->messages($_), qr/55000: this database has version 1[.]0 .*HINT: [^\n]*ALTER EXTENSION snowflake UPDATE/s, "$name: $_")
          for 'SELECT next_id(5)', 'SELECT next_ids(5, 2)', 'CALL insert_everywhere()', 'SELECT snowflake_advance(1)',
          'TABLE snowflake_status', 'TABLE snowflake_columns';
        return;
    }
    $self->check_ids($name);
    $self->check_shards($name);
    like($self->messages($_), qr/55000/, "$name: $_")
      for 'TABLE plan', q{SELECT snowflake_bind_schema('fresh', 7)}, q{SELECT snowflake_maintain_partitions('logs', '1 day')};
    return;
}

# A dump shows each grant that differs from those that the extension came with.
sub users_definitions {
    my ($self) = @_;
    my $new_in_1_1 = qr/settled_id|snowflake_(?:internal|claim|release|hand_over|health|id_at|maintain_partitions|(?:adopt|bind_schema)[(].* name,)/;
    my @lines = split /\n/, slurp_file($self->{server}->dump_database($self->{db}, '--schema-only'));

    return [ sort grep { !/^\\(?:un)?restrict|^--|^$|$new_in_1_1/ } @lines ];
}

# The options are those of the connection that updates.
sub update {
    my ($self, $name, %options) = @_;
    my $from_1_0 = $self->version eq '1.0';
    my $horizon = 'TABLE snowflake_horizon;' . ($from_1_0 ? '' : 'SELECT limit_ms, in_use FROM snowflake_internal.horizon');
    my @before = ($self->users_definitions, $self->sql($horizon));

    like($self->messages('ALTER EXTENSION snowflake UPDATE', %options),
        $from_1_0 ? qr/\A[^\n]*WARNING: .* min_id[(][)] misreads(?!.*ERROR)/s : qr/\A\z/,
        "$name: updates, and warns only of a schema that 1.0 bound");
    is_deeply([ $self->users_definitions, $self->sql($horizon) ], \@before, "$name: which changes no definition, grant or horizon");
    return;
}

# The users' grants make the privileges differ, and pg_upgrade the aliases and brackets in a body.
# test/t/update_cases.pl compares those too.
sub check_catalog {
    my ($self, $name) = @_;
    my $server = $self->{server};
    my $facts = sub { [ grep { !/: (?:initial )?privileges / } split /\n/, shift =~ s/ AS (?:\w+|"\S+")|[()]//gr ] };

    $fresh_catalog //= $server->sql("CREATE EXTENSION snowflake; $CATALOG", $server->new_database('fresh', 'owner'));
    return is_deeply($facts->($self->sql($CATALOG)), $facts->($fresh_catalog), "$name: the catalog equals a fresh one");
}

sub check_grants {
    my ($self, $name) = @_;

    is($self->sql('SELECT get_shard(next_id(5)), snowflake_advance(1), bool_and(status) FROM problems', user => 'app'),
        '5||t', "$name: grants hold");
    like($self->messages('TABLE plan', user => 'app'), qr/42501: .* function snowflake_adopt/, "$name: a revoked function stays so");
    like($self->messages('SELECT next_id(5)', user => 'guest'), qr/42501: .* function next_id/, "$name: also one revoked from everyone");
    like($self->messages('TABLE snowflake_status', user => 'guest'), qr/42501/, "$name: and a revoked view");
    like($self->messages('CREATE TABLE snowflake_internal.mine ()', user => 'app'), qr/42501/, "$name: default privileges do not open our schema");
    return;
}

# A schema that 1.0 bound needs a step of the user's.
sub check_bound_schema {
    my ($self, $name) = @_;
    my $recent = <<~'SQL';
        BEGIN;
        SET LOCAL search_path = "Shard 7", public;
        SELECT count(*) FROM notes WHERE id BETWEEN min_id(now() - interval '90 days') AND max_id(now() + interval '1 min');
        SQL

    if (delete $self->{bound_by_1_0}) {
        my $hint = $self->sql(q{SELECT hint FROM snowflake_health WHERE severity = 'error'}, user => undef);
        my ($remedy) = $hint =~ /\ARun (SELECT public.snowflake_bind_schema[(]'Shard 7'::text, 7::bigint[)])[.]\z/;

        like($self->messages("$recent COMMIT"), qr/42P08/, "$name: a schema that 1.0 bound has no min_id of its own");
        $self->sql('ROLLBACK');
        is($self->messages($remedy // $hint), '', "$name: snowflake_health says to bind it again");
    }

    # One that 1.1 bound lacks the new functions.
    $self->sql(q{SELECT substring(hint FROM 'Run (.*)[.]') FROM snowflake_health WHERE problem = 'it lacks settled_id, snowflake_id_at' \gexec}
          . "\nSELECT");
    is($self->sql(q{SELECT count(*) > 0 FROM "Shard 7".notes WHERE id < "Shard 7".settled_id()}, user => undef), 't', "$name: the bound schema has settled_id");
    return is($self->sql("$recent SELECT get_shard(next_id()), min_id(now()) = min_id(now(), 'sonyflake'); COMMIT"),
        "1\n7|t", "$name: the bound schema has its shard and layout");
}

# Everything, once the database is at the current version.  It goes on to use what 1.0 lacked.
sub check {
    my ($self, $name) = @_;
    local $self->{session} = $self->{server}->session(db => $self->{db}, user => 'owner');

    $self->check_catalog($name);
    $self->check_rows($name);
    is($self->messages(<<~'SQL', user => undef), '', "$name: every index has the entries that this library computes");
        BEGIN;
        CREATE EXTENSION amcheck;
        SELECT bt_index_check(indexrelid, heapallindexed => true) FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE relkind = 'i' AND oid >= 16384
        SQL
    $self->check_ids($name);
    $self->check_grants($name) if !$self->{lacks_grants};
    like($self->sql('TABLE plan'), qr/SET DEFAULT public[.]next_id[(]6/, "$name: a view on adopting works");

    $self->add_features_of_1_1 if !$self->{logs};
    $self->check_bound_schema($name);
    $self->check_shards($name);
    is($self->sql(<<~'SQL'), 'logs_2026_12_01 logs_2027_01_06', "$name: partitions by time are made and dropped");
        BEGIN;
        DELETE FROM logs_2026_12_01;
        SELECT string_agg(DISTINCT substring(statement FROM 'logs_\w+'), ' ')
        FROM snowflake_maintain_partitions('logs', '1 day', ahead => '5 days', keep => '10 days') statement;
        ROLLBACK
        SQL
    is($self->sql(q{SELECT * FROM snowflake_health WHERE problem !~ 'lead the clock'}), '', "$name: nothing is wrong");
    return;
}

# Restores a dump, which $self was copied at the time of, and checks it.
sub check_restore {
    my ($self, $name, @command) = @_;

    command_ok(\@command, "$name: restores");
    if ($self->{shards}) {
        like($self->messages('SELECT next_id(5)'), qr/42501: this database is a copy/, "$name: is a copy");
        $self->sql(q{SELECT snowflake_claim('0-99', force => true)});
        $self->copy->draw("$name: which has the horizon");
        $self->claim_and_lease;
    }
    return $self->check($name);
}

1;
