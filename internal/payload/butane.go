package payload

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/butane/config/common"
	fcos10 "github.com/coreos/butane/config/fcos/v1_0"
	fcos11 "github.com/coreos/butane/config/fcos/v1_1"
	fcos12 "github.com/coreos/butane/config/fcos/v1_2"
	fcos13 "github.com/coreos/butane/config/fcos/v1_3"
	fcos14 "github.com/coreos/butane/config/fcos/v1_4"
	fcos15 "github.com/coreos/butane/config/fcos/v1_5"
	flatcar10 "github.com/coreos/butane/config/flatcar/v1_0"
	flatcar11 "github.com/coreos/butane/config/flatcar/v1_1"
	"github.com/coreos/vcontext/report"
	"gopkg.in/yaml.v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// butaneVersion is a version of a variant. Calling its translator directly is
// what lets a snippet leave out its variant and version lines.
type butaneVersion struct {
	name      string
	translate func([]byte, common.TranslateBytesOptions) ([]byte, report.Report, error)
	// spec34 is set when it needs Ignition spec 3.4, not 3.3 or older.
	spec34 bool
}

type butaneVariant struct {
	name           string
	defaultVersion string
	versions       []butaneVersion
}

// Nothing here passes spec 3.4, the newest that Flatcar LTS reads.
var (
	flatcarVariant = butaneVariant{name: "flatcar", defaultVersion: "1.0.0", versions: []butaneVersion{
		{name: "1.0.0", translate: flatcar10.ToIgn3_3Bytes},
		{name: "1.1.0", translate: flatcar11.ToIgn3_4Bytes, spec34: true},
	}}
	fcosVariant = butaneVariant{name: "fcos", defaultVersion: "1.4.0", versions: []butaneVersion{
		{name: "1.0.0", translate: fcos10.ToIgn3_0Bytes},
		{name: "1.1.0", translate: fcos11.ToIgn3_1Bytes},
		{name: "1.2.0", translate: fcos12.ToIgn3_2Bytes},
		{name: "1.3.0", translate: fcos13.ToIgn3_2Bytes},
		{name: "1.4.0", translate: fcos14.ToIgn3_3Bytes},
		{name: "1.5.0", translate: fcos15.ToIgn3_4Bytes, spec34: true},
	}}
)

func variantOf(os spec.OS) butaneVariant {
	if os == spec.Flatcar {
		return flatcarVariant
	}
	return fcosVariant
}

// butaneOutline is as much of a snippet as can clash with our part.
type butaneOutline struct {
	Variant, Version yaml.Node
	Ignition         struct {
		Config struct{ Replace yaml.Node }
	}
	Storage struct{ Files, Directories, Links []pathEntry }
	Systemd struct {
		Units []struct {
			Name          yaml.Node
			Contents      *string
			Enabled, Mask *bool
		}
	}
}

// butaneSnippet is a pool's snippet, translated.
type butaneSnippet struct {
	config []byte
	spec34 bool
}

// readButane returns nil for a pool whose snippet is absent, empty or faulty.
func readButane(provider spec.Provider, pool spec.Pool) (*butaneSnippet, []error) {
	var outline butaneOutline
	root, errs := parseSnippet(butaneKey, pool.Butane, &outline)
	if root == nil {
		return nil, errs
	}
	errs = outline.clashes(pool.OS)
	version, err := outline.version(provider, variantOf(pool.OS))
	if err != nil {
		return nil, append(errs, err)
	}
	config, findings, err := version.translate([]byte(pool.Butane), common.TranslateBytesOptions{})
	if err != nil && !findings.IsFatal() {
		errs = append(errs, yamlErrors(butaneKey, err)...)
	}
	// Warnings count too: a misspelt key would otherwise be dropped.
	for _, finding := range findings.Entries {
		line, _ := finding.Marker.Start()
		errs = append(errs, &SnippetError{
			Key: butaneKey, Line: int(line),
			What:  "Butane refuses " + strings.TrimPrefix(finding.Context.String(), "$."),
			Cause: finding.Message,
			Fix:   butaneFix(finding, variantOf(pool.OS), version),
		})
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &butaneSnippet{config: config, spec34: version.spec34}, nil
}

func butaneFix(finding report.Entry, variant butaneVariant, version butaneVersion) string {
	if finding.Message == common.ErrNoFilesDir.Error() {
		return "give the contents inline or by URL; rendering reads no other file"
	}
	if finding.Message == "unused key <<" || strings.HasPrefix(finding.Message, "context tree does not match") {
		return "write the value out in full; Butane cannot check keys behind a YAML alias"
	}
	page := strings.ReplaceAll(strings.TrimSuffix(version.name, ".0"), ".", "_")
	return fmt.Sprintf("follow https://coreos.github.io/butane/config-%s-v%s/", variant.name, page)
}

func (o *butaneOutline) version(provider spec.Provider, variant butaneVariant) (butaneVersion, error) {
	if typed := o.Variant.Value; typed != "" && typed != variant.name {
		return butaneVersion{}, &SnippetError{
			Key: butaneKey, Line: o.Variant.Line,
			What:  fmt.Sprintf("variant %s does not suit the pool's os", typed),
			Cause: "this pool is rendered as variant " + variant.name,
			Fix:   "remove the variant line, or change the pool's os",
		}
	}
	wanted := cmp.Or(o.Version.Value, variant.defaultVersion)
	newest := "3.4, the newest that every supported system reads"
	if provider == spec.ProviderLocal {
		newest = "3.3, the newest that provider local's Ignition reads"
	}
	var usable []string
	for _, version := range variant.versions {
		if version.spec34 && provider == spec.ProviderLocal {
			continue
		}
		if version.name == wanted {
			return version, nil
		}
		usable = append(usable, version.name)
	}
	return butaneVersion{}, &SnippetError{
		Key: butaneKey, Line: o.Version.Line,
		What:  fmt.Sprintf("%s version %s cannot be used", variant.name, wanted),
		Cause: "it is unknown, or needs an Ignition spec past " + newest,
		Fix:   "remove the version line, or use one of: " + strings.Join(usable, ", "),
	}
}

func (o *butaneOutline) clashes(os spec.OS) []error {
	errs := slices.Concat(
		pathClashes(butaneKey, os, o.Storage.Files, true),
		pathClashes(butaneKey, os, slices.Concat(o.Storage.Directories, o.Storage.Links), false),
	)
	for _, link := range o.Storage.Links {
		if dir := path.Dir(api.BootPath); within(dir, path.Join("/", resolveAlias(&link.Path).Value)) {
			errs = append(errs, &SnippetError{
				Key: butaneKey, Line: link.Path.Line,
				What:  fmt.Sprintf("a link leads %s elsewhere", dir),
				Cause: "Ignition writes no file through a link that it makes, and nodeagent's files go there",
				Fix:   "remove the link",
			})
		}
	}
	for _, unit := range o.Systemd.Units {
		name := resolveAlias(&unit.Name).Value
		ours := name == api.BootstrapUnit || name == path.Base(api.AgentUnitPath)
		// Unmasking and enabling agree with what happens anyway.
		overrides := unit.Contents != nil || (unit.Mask != nil && *unit.Mask) || (unit.Enabled != nil && !*unit.Enabled)
		if ours && overrides {
			errs = append(errs, &SnippetError{
				Key: butaneKey, Line: unit.Name.Line,
				What:  fmt.Sprintf("unit %s clashes with nodeagent's own", name),
				Cause: "replacing, masking or disabling it would keep the machine out of the cluster",
				Fix:   "give it only dropins, or use another name",
			})
		}
	}
	if replace := resolveAlias(&o.Ignition.Config.Replace); len(replace.Content) > 0 {
		errs = append(errs, &SnippetError{
			Key: butaneKey, Line: replace.Line,
			What:  "ignition.config.replace cannot be used",
			Cause: "it would discard the part that installs nodeagent",
			Fix:   "list that config under ignition.config.merge",
		})
	}
	return errs
}
