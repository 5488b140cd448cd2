-- Adopting, binding and keeping partitions are made anew.

DROP FUNCTION adoptable_column, apply_change, bind_functions, calendar_steps, check_calendar,
    check_citus_allows, check_inserts_get_ids, check_owners, check_permitted, check_rows_fit,
    check_test, column_defaults, column_layout, column_sequences, column_tests, columns_fed,
    columns_read, date_in_name, default_call, defaults_in, displace_autovacuum, drop_partitions,
    evaluate_as, execute_as, greatest_of, has_rows, highest_id, holder_waits_for_us, holds_ids,
    ids_between, is_keyed_by, layout_to_adopt, layout_to_bind, layout_to_partition, likely_copies,
    limit_lock_waits, linked_tables, lock_tables, lock_wholly, make_partitions, mentions,
    names_relation, partition_name, partition_test, partitions_of, path_for, plan_defaults,
    plan_drops, plan_new_partitions, plan_sequences, plan_widening, presets_that_fit, reads_clock,
    rebind_function, refuse_new_layout, replace_function, replace_generator, run,
    sample_old_generator, sequence_code, shard_to_use, source_of, tables_beside, triggers_near, try,
    try_fresh_ids, try_ids, uncommented, warn_of_lead, warn_of_suspects, warn_of_unbound;
DROP TYPE partition_change;

\ir ../../admin/job_files.sql

-- The public functions called these until now.
DROP FUNCTION adopt, bind_schema, maintain_partitions, callers_path;
DROP TYPE snowflake_internal.path;
