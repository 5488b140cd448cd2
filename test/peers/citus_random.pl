# Claims, leases and changes of nodes in random orders, on a real Citus cluster.
use strict;
use warnings;

use lib 'test/peers';

use List::Util qw(uniq);
use Test::More;

use CitusCluster qw(add address drop_cluster new_cluster node);

my $coordinator = node('citus', 'snowflake, citus');
my @workers = (node('worker1', 'snowflake, citus'), map { node("worker$_", 'citus', '-3600') } 2, 3);
my @nodes = ($coordinator, @workers);

# Any step may be refused.  A shard may pass from the coordinator to one worker, with rising times.
my $probe = <<~'SQL';
    DO $$
    BEGIN
        FOR shard IN 0 .. 6 LOOP
            BEGIN
                RAISE NOTICE 'drew % at %', shard, (extract(epoch FROM get_ts(next_id(shard))) * 1000)::bigint;
            EXCEPTION WHEN insufficient_privilege OR object_not_in_prerequisite_state THEN
            END;
        END LOOP;
    END $$
    SQL

sub pick {
    my @choices = @_;
    return $choices[ rand @choices ];
}

# Returns the node, its statement, and the worker that it adds.
sub random_step {
    my @members = @_;
    my ($node, $worker) = (pick($coordinator, $coordinator, @workers), pick(@workers));
    my $shards = pick(0 .. 4, 0 .. 4, '0-6', '1-2', '3-6', 'all');
    my $addition = add($worker, pick('', '', ', groupid => ' . pick(1 .. 4)));

    return @{ pick(
        [ $node, 'CREATE EXTENSION snowflake' ],
        [ $coordinator, 'CREATE EXTENSION snowflake' ],
        ([ $node, "SELECT snowflake_claim('$shards', force => true)" ]) x 2,
        [ $node, "CALL snowflake_release('$shards')" ],
        ([ pick(@members), "CALL snowflake_lease('$shards', '" . pick('1 ms', '1 min') . "')" ]) x 2,
        ([ $coordinator, $addition, $worker ]) x 3,
        [ $coordinator, 'SELECT citus_remove_node(' . address($worker) . ')' ],
        ([ pick(@members), $probe ]) x 5) };
}

# Returns what went wrong, and how many shards the workers drew for.
sub random_order {
    my ($seed) = @_;
    my %in = new_cluster('random', @nodes);
    my @members = ($coordinator);
    my (%holder, %last_ms, @history, @faults);

    srand $seed;
    for my $step (1 .. 44) {
        my ($node, $sql, $added) = $step <= 40 ? random_step(@members) : ($members[ $step % @members ], $probe);
        my ($rows, $messages) = $node->attempt($sql, %in);
        my @spans = map { [ $_, ($messages =~ /drew $_ at (\d+)/) x 2 ] } $messages =~ /drew (\d) at/g;

        push @history, $node->name . ': ' . ($sql eq $probe ? 'draw ' . join ' ', map { $_->[0] } @spans : "$sql $messages" =~ s/\n.*//sr);
        @members = uniq(@members, $added) if $added && $messages !~ /ERROR/;
        if ($sql =~ /lease/ && $rows =~ /\A(\d+)[|](.*)[|](.*)/) {
            my $shard = $1;
            push @spans, [ $shard, split /[|]/, $node->sql("SELECT floor(extract(epoch FROM timestamptz '$2') * 1000), "
                      . "floor(extract(epoch FROM timestamptz '$3') * 1000) - 1") ];
        }
        for my $span (@spans) {
            my ($shard, $from_ms, $to_ms) = @{$span};
            my $before = $holder{$shard} // $node;

            push @faults, "step $step: shard $shard was " . $before->name . "'s"
              if $before != $node && ($before != $coordinator || $from_ms <= $last_ms{$shard});
            ($holder{$shard}, $last_ms{$shard}) = ($node, $to_ms);
        }
    }
    drop_cluster($in{db}, @nodes);
    return (@faults ? join("\n", @faults, @history) : '', scalar grep { $_ != $coordinator } values %holder);
}

my $first_seed = $ENV{RANDOM_SEED} // 1;
my $taken_over = 0;
for my $seed ($first_seed .. $first_seed + ($ENV{RANDOM_ORDERS} // 6) - 1) {
    my ($faults, $shards) = random_order($seed);

    is($faults, '', "no two nodes generate for one shard, with RANDOM_SEED=$seed");
    $taken_over += $shards;
}
cmp_ok($taken_over, '>', 0, "and workers took over $taken_over shards");

done_testing;
