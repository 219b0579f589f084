package spec

import (
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// refusal says why a value is refused, and what to do about it.
type refusal struct{ cause, fix string }

func (r *refusal) about(text string) error {
	return fmt.Errorf("%s: %s; %s", quote(text), r.cause, r.fix)
}

type scalarReader func(text string) (any, *refusal)

func reader[T any](read func(string) (T, *refusal)) scalarReader {
	return func(text string) (any, *refusal) { return read(text) }
}

var (
	providers     = []Provider{ProviderAWS, ProviderDigitalOcean, ProviderLocal, ProviderNone}
	architectures = []Arch{AMD64, ARM64}
)

// scalarReaders has every type of scalar but plain text.
var scalarReaders = map[reflect.Type]scalarReader{
	reflect.TypeFor[bool]():         reader(readBool),
	reflect.TypeFor[int]():          reader(readWholeNumber),
	reflect.TypeFor[Duration]():     reader(readDuration),
	reflect.TypeFor[Version]():      reader(readVersion),
	reflect.TypeFor[Taint]():        reader(readTaint),
	reflect.TypeFor[netip.Addr]():   reader(readAddress),
	reflect.TypeFor[netip.Prefix](): reader(readRange),
	reflect.TypeFor[Provider]():     enum(providers...),
	reflect.TypeFor[Arch]():         enum(architectures...),
	reflect.TypeFor[Machines]():     enum(External),
	reflect.TypeFor[Role]():         enum(RoleEtcd, RoleMaster, RoleWorker),
	reflect.TypeFor[OS]():           enum(Flatcar, FCOS, Ubuntu, Debian),
	reflect.TypeFor[Network]():      enum(NetworkVXLAN, NetworkNone),
	reflect.TypeFor[KeyType]():      enum(ECDSAP256, ECDSAP384, RSA2048, RSA3072, RSA4096),
}

func enum[T ~string](choices ...T) scalarReader {
	return func(text string) (any, *refusal) { return readChoice(text, choices) }
}

func readChoice[T ~string](text string, choices []T) (T, *refusal) {
	for _, choice := range choices {
		if strings.EqualFold(text, string(choice)) {
			return choice, nil
		}
	}
	fix := "write " + oneOf(choices)
	if meant, found := nearest(text, choices); found {
		fix = fmt.Sprintf("did you mean %q?", meant)
	}
	return "", &refusal{"it must be " + oneOf(choices), fix}
}

func readBool(text string) (bool, *refusal) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, &refusal{"it is a switch", "write true or false"}
}

// maxWholeNumber keeps sums of counts far from overflow.
const maxWholeNumber = 1_000_000

func readWholeNumber(text string) (int, *refusal) {
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 || number > maxWholeNumber {
		return 0, &refusal{fmt.Sprintf("it must be a whole number from 0 to %d", maxWholeNumber), "write digits only, such as 3"}
	}
	return number, nil
}

func readDuration(text string) (Duration, *refusal) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return Duration{}, &refusal{
			"it must be a duration above zero, in units of h, m or s",
			"write it like 15m or 1h30m; a day is 24h and a year is 8760h",
		}
	}
	return Duration{duration}, nil
}

func readAddress(text string) (netip.Addr, *refusal) {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() {
		return netip.Addr{}, &refusal{"it must be an IPv4 address", "write four numbers with no port or mask, such as 10.96.0.10"}
	}
	return address, nil
}

func readRange(text string) (netip.Prefix, *refusal) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return netip.Prefix{}, &refusal{"it must be an IPv4 address range", "write it like 10.0.0.0/16; a single address ends in /32"}
	case !prefix.Addr().Is4():
		return netip.Prefix{}, &refusal{"only IPv4 is supported", "write a range such as 10.0.0.0/16"}
	case prefix != prefix.Masked():
		return netip.Prefix{}, &refusal{
			fmt.Sprintf("it has host bits set: a /%d does not start at %s", prefix.Bits(), prefix.Addr()),
			"write " + prefix.Masked().String() + ", or a longer mask",
		}
	}
	return prefix, nil
}
