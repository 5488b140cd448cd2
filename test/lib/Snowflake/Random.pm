package Snowflake::Random;

# Runs generated cases in rounds.  Each round has a seed of its own, the one after the last, and is
# rolled back.  So RANDOM_SEED, which is the first, can also replay a round that failed.

use strict;
use warnings;

use parent 'Exporter';

use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

our @EXPORT_OK = qw(pick chance shuffled fresh_name run_rounds);

my $MAX_FAILURES = 5;
my $names;

sub pick {
    my @choices = @_;
    return $choices[ rand @choices ];
}

sub chance {
    my ($probability) = @_;
    return rand() < $probability;
}

sub shuffled {
    my @items = @_;
    return map { splice @items, rand @items, 1 } 1 .. @items;
}

sub fresh_name {
    my ($prefix) = @_;
    return $prefix . ++$names;
}

sub literals {
    my ($case) = @_;
    return join ', ', map {"\$case\$$_\$case\$"} @$case;
}

# The words that check_case() returned, or nothing if it failed.  The cases share a statement, since a
# server with assertions checks all its memory after each.  So a notice tells which one is under way.
sub run_round {
    my ($server, $seed, $set_up, @cases) = @_;
    my $values = join ",\n", map { "($_, ARRAY[" . literals($cases[ $_ - 1 ]) . '])' } 1 .. @cases;
    my $timeout_s = int $PostgreSQL::Test::Utils::timeout_default * 0.8;
    my ($words, $messages) = $server->attempt(<<~"SQL");
        BEGIN;
        SET statement_timeout = '$timeout_s s';
        $set_up;
        SELECT check_case(parts) FROM (VALUES $values) v (number, parts) WHERE announce(number);
        ROLLBACK;
        SQL
    my ($number, $error) = $messages =~ /.*INFO: +\w+: case (\d+)\n[^\n]*(.*)/s ? ($1, $2) : (0, $messages);

    return split ' ', $words if ok($number == @cases && $error !~ /ERROR|FATAL|error/, "RANDOM_SEED=$seed");
    append_to_file("$PostgreSQL::Test::Utils::log_path/seed_$seed.sql", "$set_up;\n");
    diag(join "\n", "Case $number, after the set-up in seed_$seed.sql among the logs:",
        $number ? @{ $cases[ $number - 1 ] } : (), substr $error, 0, 3000);
    $server->poll_query_until('postgres', 'SELECT true');
    return;
}

# Options: count (of cases), round (cases in each), set_up (gives a round's SQL, from its seed), and case
# (gives the arguments of the test's SQL function check_case).  Returns what share of the cases gave each word.
sub run_rounds {
    my ($server, %options) = @_;
    my $seed = $ENV{RANDOM_SEED} // 1;
    my ($done, $failures, %counts) = (0, 0);

    $server->sql(q{CREATE FUNCTION announce(number integer) RETURNS boolean LANGUAGE plpgsql
                   AS $$BEGIN RAISE INFO 'case %', number; RETURN true; END$$});
    while ($done < $options{count} && $failures < $MAX_FAILURES) {
        srand $seed;
        $names = 0;
        my $set_up = $options{set_up}->($seed);
        my @words = run_round($server, $seed++, $set_up, map { [ $options{case}->() ] } 1 .. $options{round});

        $counts{$_}++ for @words;
        $failures++ if !@words;
        $done += $options{round};
    }
    note(join ', ', "$done cases", map {"$counts{$_} $_"} sort keys %counts);
    return map { $_ => $counts{$_} / $done } keys %counts;
}

1;
