DATETIME_FORMAT = "Y-m-d H:i:s T"  # the admin shows a ledger, where seconds and the zone matter
