/*
 * catalog_scan.c
 *		A loop over the rows of a catalog, by an index whose first column is an OID.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/fmgroids.h"

#include "base/catalog_scan.h"

/* With no snapshot, the scan sees what the server's caches would. */
CatalogScan
catalog_scan_between(Oid catalog, Oid index, AttrNumber column, Oid first, Oid last,
					 Snapshot snapshot)
{
	CatalogScan scan = {.catalog = table_open(catalog, AccessShareLock)};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], column, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(first));
	ScanKeyInit(&keys[1], column, BTLessEqualStrategyNumber, F_OIDLE, ObjectIdGetDatum(last));
	scan.scan = systable_beginscan(scan.catalog, index, true, snapshot, lengthof(keys), keys);
	return scan;
}

/* Call this until it returns false, which ends the scan. */
bool
catalog_next(CatalogScan *scan)
{
	scan->row = systable_getnext(scan->scan);
	if (HeapTupleIsValid(scan->row))
		return true;
	systable_endscan(scan->scan);
	table_close(scan->catalog, AccessShareLock);
	return false;
}
