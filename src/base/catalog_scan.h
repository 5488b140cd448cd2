/*
 * catalog_scan.h
 *		A loop over the rows of a catalog, by an index whose first column is an OID.
 */
#ifndef SNOWFLAKE_CATALOG_SCAN_H
#define SNOWFLAKE_CATALOG_SCAN_H

#include "access/genam.h"

typedef struct CatalogScan
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple row;
} CatalogScan;

extern CatalogScan catalog_scan_between(Oid catalog, Oid index, AttrNumber column, Oid first,
										Oid last, Snapshot snapshot);
extern bool catalog_next(CatalogScan *scan);

static inline CatalogScan
catalog_scan(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	return catalog_scan_between(catalog, index, column, value, value, NULL);
}

#endif
