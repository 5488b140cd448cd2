-- Adopting, binding and keeping partitions.  The install script and the update both run this list.

\ir job.sql
\ir old_ids.sql

\ir adopt/adopt.sql
\ir adopt/column.sql
\ir adopt/widening.sql
\ir adopt/trials.sql

\ir bind/bind.sql
\ir bind/functions.sql

\ir partitions/maintain.sql
\ir partitions/plan.sql
\ir partitions/elapsed.sql
\ir partitions/changes.sql
