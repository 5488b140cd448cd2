# The examples of the README and the manual, each page on a new server.  Those that
# need several servers are in servers.pl, and those that need another extension in test/peers.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use File::Basename qw(basename dirname);

use Snowflake::Manual;
use Snowflake::Server;

sub leads_somewhere {
    my ($page, $link) = @_;
    my ($file, $anchor) = split /\#/, $link;
    my $target = $file eq '' ? $page : dirname($page) . "/$file";

    return -e $target if !-e $target || !defined $anchor;
    return grep { $anchor eq lc s/[^\w -]//gr =~ tr/ /-/r } slurp_file($target) =~ /^\#+ (.*)/mg;
}

for my $page (glob '*.md docs/*.md') {
    my $text = slurp_file($page);
    my @broken = grep { !leads_somewhere($page, $_) } $text =~ /\]\((?!https:)([^)]+)/g;
    is("@broken", '', "$page: every link leads somewhere");
    next if $text !~ /^```sql/m || $page =~ m{^docs/(?:servers|neighbours)[.]md$};

    my $server = Snowflake::Server->launch(basename($page, '.md'), clock => Snowflake::Manual::clock(), bare => 1);
    $server->sql(Snowflake::Manual::set_up()) if $page ne 'README.md';
    Snowflake::Manual->new($page, $server)->run_until;
    $server->stop;
}

my $reference = slurp_file('docs/reference.md');
my @names = split /\n/, Snowflake::Server->launch('catalog')->sql(<<~'SQL');
    LOAD 'snowflake';
    SELECT name FROM pg_settings WHERE name ~ '^snowflake[.]'
    UNION
    SELECT substring((pg_identify_object(classid, objid, 0)).identity FROM '[.](\w+)')
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'snowflake'
    JOIN pg_description d ON (d.classoid, d.objoid) = (classid, objid)
    WHERE description !~ '^(internal|I/O|implementation|planner support|hash$|less-equal)'
      AND classid <> 'pg_operator'::regclass
    SQL
cmp_ok(scalar @names, '>', 25, 'the public names were found');
is(join(' ', grep { $reference !~ /`\Q$_\E\b/ } @names), '', 'and each is in the reference');

done_testing;
