#!/bin/sh
exec {{.Program}} --cacert={{.CA}} --cert={{.Pair}} --key={{.Pair}} "$@"
