# The examples of each release's README and manual still run, and print what they did.
# Unless THOROUGH is set, that is only for the last release's README.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Manual;
use Snowflake::Server;

# The README of 1.1 shows two ways to install, and each gets a server of its own.
# An example that matches the pattern $reworded must run, but may print anything.
sub run_page {
    my ($page, $name, $reworded) = @_;
    my $text = slurp_file($page);
    my @starts = (undef, $text =~ /^[#]+ (Set up a real project)$/m);

    return if $text !~ /^```sql/m;
    for my $part (0 .. $#starts) {
        my $server = Snowflake::Server->launch("${name}_$part", clock => Snowflake::Manual::clock(),
            bare => scalar $text =~ /^CREATE EXTENSION snowflake\b/m);
        my $manual = Snowflake::Manual->new($page, $server);

        $manual->{reworded} = $reworded;
        $manual->skip_until($starts[$part]) if $part > 0;
        $manual->run_until($starts[ $part + 1 ]);
        $server->stop;
    }
    return;
}

# What prints something else now: plans, the statements that adopting returns, a hint, and a time in a warning.
my %reworded = ('1.0' => qr/EXPLAIN|snowflake_adopt|snowflake_rewind/, '1.1' => qr/EXPLAIN|snowflake_health/);

for my $release ($ENV{THOROUGH} ? sort keys %reworded : '1.1') {
    my $source = Snowflake::Installation::source($release);
  SKIP: {
        skip "release $release is not in the git history", 1 if !-d $source;

        for my $page (map {s{\Q$source/}{}r} "$source/README.md", $ENV{THOROUGH} ? glob "$source/docs/*.md" : ()) {
            # These two pages need several servers or other extensions.
            next if $page =~ /(?:servers|neighbours)[.]md$/;
            run_page("$source/$page", "$release $page" =~ tr/a-zA-Z0-9/_/cr, $reworded{$release});
        }
    }
}

done_testing;
