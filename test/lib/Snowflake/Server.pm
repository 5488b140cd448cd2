package Snowflake::Server;

# A test server with the extension installed and, if asked for, a clock that the test moves.

use strict;
use warnings;

use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use List::Util qw(min);
use PostgreSQL::Test::Utils qw(slurp_file append_to_file run_command system_or_bail);
use Test::More;
use Time::HiRes qw(sleep time);

use Snowflake::Session;

# In seconds.  Whatever a test waits for should be moments away; a statement gets longer.
my $PATIENCE = $PostgreSQL::Test::Utils::timeout_default / 6;

# PostgreSQL's modules send the last words of a test to its log alone.
$SIG{__DIE__} = sub { diag(@_) if defined $^S && !$^S };    ## no critic (RequireLocalizedPunctuationVars)

# Options: clock (see set_clock), cached_clock (it is quick to read, and each process takes up to a
# second to see it move), conf (lines for postgresql.conf), bare (no CREATE EXTENSION),
# install_path, and init (a list of options for init).
sub launch {
    my ($class, $name, %options) = @_;
    my $self = $class->new($name, install_path => $options{install_path});

    $self->init_quickly(@{ $options{init} // [] });
    $self->append_conf('postgresql.conf', join "\n", "log_statement = none", "autovacuum = off", "jit = off",
        "restart_after_crash = on", "timezone = UTC", "max_connections = 30", @{ $options{conf} // [] });
    $self->{cached_clock} = $options{cached_clock};
    $self->set_clock($options{clock}) if defined $options{clock};
    $self->start;
    $self->sql('CREATE EXTENSION snowflake') if !$options{bare};
    return $self;
}

# initdb takes longer than many a test, so what it makes is kept for the others to copy.
# Servers that run together get different copies, and so different system identifiers.
sub init_quickly {
    my ($self, %options) = @_;
    return $self->init(%options) if grep { $_ ne 'allows_streaming' } keys %options;

    my $running = grep { $_->{_pid} } @PostgreSQL::Test::Cluster::all_nodes;
    my $kept = join '_', "$ENV{TMPDIR}/initdb", $self->pg_version, $running, %options;
    if (!-d $kept) {
        $self->init(%options);
        system_or_bail('cp', '-pR', $self->data_dir, "$kept.$$");
        return rename "$kept.$$", $kept;    # another test may have been quicker
    }
    mkdir $_ for $self->backup_dir, $self->archive_dir;
    system_or_bail('cp', '-pR', $kept, $self->data_dir);
    return $self->append_conf('postgresql.conf', sprintf "port = %d\nunix_socket_directories = '%s'", $self->port, $self->host);
}

# PostgreSQL's takes three times as long.
sub clean_node {
    my ($self) = @_;
    return defined $self->{_pid} || system 'rm', '-rf', $self->basedir;
}

# A standby of this server, from its backup "base".  Options: clock, conf, and init (a list of
# options for init_from_backup, by default those for streaming).
sub launch_copy {
    my ($self, $name, %options) = @_;
    my $copy = (ref $self)->new($name, install_path => $self->{_install_path});

    $copy->init_from_backup($self, 'base', @{ $options{init} // [ has_streaming => 1 ] });
    $copy->append_conf('postgresql.conf', join "\n", @{ $options{conf} // [] });
    $copy->set_clock($options{clock}) if defined $options{clock};
    $copy->start;
    return $copy;
}

# '2027-01-01 00:00:00' freezes the clock, and '-3600' sets it an hour behind.
sub set_clock {
    my ($self, $time) = @_;
    my $file = $self->{clock_file} = $self->basedir . '/clock';

    append_to_file("$file.new", "$time\n");
    rename "$file.new", $file or croak "cannot replace $file: $!";
    return;
}

sub start {
    my ($self, @options) = @_;
    my %faked = (
        LD_PRELOAD => $ENV{LIBFAKETIME},
        FAKETIME_TIMESTAMP_FILE => $self->{clock_file},
        ($self->{cached_clock} ? 'FAKETIME_CACHE_DURATION' : 'FAKETIME_NO_CACHE') => 1,
        FAKETIME_DONT_FAKE_MONOTONIC => 1);
    local %ENV = (%ENV, $self->{clock_file} ? %faked : ());
    return $self->SUPER::start(@options);
}

sub restart {
    my ($self) = @_;
    $self->stop;
    return $self->start;
}

sub crash {
    my ($self) = @_;
    $self->stop('immediate');
    return $self->start;
}

sub start_new_timeline {
    my ($self) = @_;
    $self->stop;
    $self->set_standby_mode;
    $self->start;
    return $self->promote;
}

# Kill one of the server's own backends, and wait until it has recovered.
sub kill_backend {
    my ($self) = @_;
    my $victim = $self->session;
    my $offset = -s $self->logfile;

    kill 'KILL', $victim->pid or croak "cannot kill the backend: $!";
    $self->wait_for_log(qr/ready to accept connections/, $offset);
    return;
}

# These processes of the server can write no file beyond so many bytes, which it takes for a full disk.
sub limit_files {
    my ($self, $bytes, @pids) = @_;

    system_or_bail('prlimit', "--pid=$_", "--fsize=$bytes:") for @pids;
    return;
}

sub sql {
    my ($self, $sql, %options) = @_;
    my ($rows, $error) = $self->attempt($sql, %options);

    croak "$error\nin: " . substr $sql, 0, 2000 if $error =~ /ERROR|FATAL|error/;
    return $rows;
}

# The rows and the messages.  Options: db, user, and options for the connection.
sub attempt {
    my ($self, $sql, %options) = @_;
    my (undef, $rows, $messages) = $self->psql('postgres', $sql,
        connstr => $self->connection(%options),
        extra_params => [ '-v', 'VERBOSITY=verbose' ],
        timeout => $PostgreSQL::Test::Utils::timeout_default);
    return ($rows, $messages);
}

sub connection {
    my ($self, %options) = @_;
    return join ' ', $self->connstr($options{db} // 'postgres'),
      map { "$_='$options{$_}'" } grep { $options{$_} } qw(user options);
}

sub refuses {
    my ($self, $sql, $error, $name, %options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return like(($self->attempt($sql, %options))[1], $error, $name);
}

# A database of the role "owner".  Returns the options that connect to it as $user, or else as a superuser.
sub new_database {
    my ($self, $name, $user) = @_;

    $self->sql(qq{CREATE DATABASE "$name" OWNER owner});
    return (db => $name, user => $user);
}

# Returns the file.
sub dump_database {
    my ($self, $name, @options) = @_;
    my $file = $self->basedir . '/dump_' . ++$self->{dumps};

    system_or_bail('pg_dump', '--no-sync', '-f', $file, @options, $self->connection(db => $name));
    return $file;
}

sub session {
    my ($self, %options) = @_;
    return Snowflake::Session->new($self->connection(%options));
}

# Call $look until it returns $wanted, or else die with what the server was doing.
sub wait_for {
    my ($self, $what, $wanted, $look) = @_;
    my $deadline = time + $PATIENCE;
    my $pause = 0.01;
    my $seen;

    while (time < $deadline) {
        return if ($seen = $look->()) eq $wanted;
        sleep($pause = min(0.1, $pause * 1.2));
    }
    croak join "\n", $self->name . " waited $PATIENCE s for $what: wanted '$wanted', and last saw '$seen'",
      $self->attempt('SELECT backend_type, state, wait_event, left(query, 80) FROM pg_stat_activity'),
      'The log ends:', substr slurp_file($self->logfile), -1500;
}

sub wait_until {
    my ($self, $condition, %options) = @_;
    return $self->wait_for($condition, 't', sub { $self->sql("SELECT $condition", %options) });
}

# These two replace PostgreSQL's, so that its own waits, as for a standby, give up as soon.
sub poll_query_until {
    my ($self, $db, $query, $wanted) = @_;

    $self->wait_for($query, $wanted // 't', sub { ($self->attempt($query, db => $db))[0] });
    return 1;
}

sub wait_for_log {
    my ($self, $pattern, $offset) = @_;
    return $self->wait_for("$pattern in the log", 1, sub { slurp_file($self->logfile, $offset) =~ $pattern ? 1 : 0 });
}

# A session is still idle for a moment after a statement is submitted.
sub wait_until_running {
    my ($self, @sessions) = @_;

    $self->wait_until(q{state = 'active' FROM pg_stat_activity WHERE pid = } . $_->pid) for @sessions;
    return;
}

sub wait_until_waiting {
    my ($self, $session, $event_type) = @_;
    return $self->wait_until(
        "wait_event_type = '$event_type' FROM pg_stat_activity WHERE pid = " . $session->pid);
}

# Reload, and wait for the value to reach a session that has loaded the library.
sub reload_for {
    my ($self, $session, $setting, $value) = @_;

    $self->reload;
    return $self->wait_for("a reload of $setting", $value, sub { $session->sql("SHOW $setting") });
}

# Run "make installcheck" in a tree.
sub run_regress {
    my ($self, $tree, @variables) = @_;
    local $ENV{PGHOST} = $self->host;
    local $ENV{PGPORT} = $self->port;
    return run_command([ 'make', '-C', $tree, 'installcheck', "PG_CONFIG=$ENV{PG_CONFIG}", @variables ]);
}

# The same, with a test for each file.
sub regress {
    my ($self, $name, $tree, @variables) = @_;
    my ($report, $errors) = $self->run_regress($tree, @variables);

    # The lines changed shape in PostgreSQL 16.
    my @results = (
        $report =~ /^test (\w+) +[.]{3} (ok|FAILED)/mg,
        reverse $report =~ /^((?:not )?ok) \d+ +- (\w+)/mg);
    ok(@results > 0, "$name: pg_regress ran") or diag($report, $errors);
    while (my ($file, $verdict) = splice @results, 0, 2) {
        is($verdict, 'ok', "$name: $file");
    }
    diag(slurp_file("$tree/regression.diffs")) if -s "$tree/regression.diffs";
    return;
}

sub log_count {
    my ($self, $pattern) = @_;
    return scalar(() = slurp_file($self->logfile) =~ /$pattern/g);
}

1;
