package payload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// sizeLimits are in bytes, before any base64 that a provider's API asks for.
var sizeLimits = map[spec.Provider]int{
	spec.ProviderAWS:          16384,
	spec.ProviderDigitalOcean: 65536,
	// Its metadata service is shaped like EC2's.
	spec.ProviderLocal: 16384,
}

const partsShown = 5

// part is something in user_data that the user can name, and about what it takes.
type part struct {
	name string
	size int
}

func checkSize(encoded userData, provider spec.Provider) error {
	limit, limited := sizeLimits[provider]
	if !limited || len(encoded.data) <= limit {
		return nil
	}
	what := fmt.Sprintf("user_data is %d bytes, and provider %s takes at most %d", len(encoded.data), provider, limit)
	parts, err := encoded.parts()
	if err != nil {
		return fmt.Errorf("%s; measuring its parts: %w", what, err)
	}
	slices.SortFunc(parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.name, b.name))
	})
	var cause strings.Builder
	cause.WriteString("its largest parts take about")
	for _, p := range parts[:min(len(parts), partsShown)] {
		fmt.Fprintf(&cause, "\n    %7d bytes  %s", p.size, p.name)
	}
	return explain(what, cause.String(), "shorten the pool's snippet, or have machines download its large files")
}
