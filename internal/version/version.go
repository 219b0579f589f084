// Package version names this release of ignitegen and nodeagent.
package version

// Number is a semantic version without the v. A lock records it, so that an
// older ignitegen refuses a lock that it may not understand.
const Number = "0.1.0"
