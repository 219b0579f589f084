package spec

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
)

// UnmarshalJSON keeps whole numbers as int64, as Load does. As float64 they
// would reach configuration files as 1e+06.
func (s *Settings) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode((*map[string]any)(s)); err != nil {
		return err
	}
	convertNumbers(map[string]any(*s))
	return nil
}

func convertNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		return settingNumber(string(v))
	case []any:
		for i := range v {
			v[i] = convertNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = convertNumbers(v[key])
		}
	}
	return value
}

var decimalNumber = regexp.MustCompile(`^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)

// settingNumber returns an int64 or a float64, or the text if it is no plain decimal number.
func settingNumber(text string) any {
	if !decimalNumber.MatchString(text) {
		return text
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	// JSON writes 2.0 as 2, so it must be read alike.
	if whole, err := strconv.ParseInt(strconv.FormatFloat(number, 'f', -1, 64), 10, 64); err == nil {
		return whole
	}
	return number
}

// setting reads a value whose type only upstream knows, so quotes decide it.
func (d decoder) setting(path keyPath, n *node) any {
	d.values[path] = n.at
	switch n.kind {
	case mappingNode:
		mapping := make(map[string]any, len(n.entries))
		for _, e := range n.entries {
			mapping[e.key] = d.setting(path.field(e.key), e.value)
		}
		return mapping
	case listNode:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = d.setting(path.item(i), item)
		}
		return list
	case scalarNode:
		if n.quoted {
			return n.text
		}
		if on, err := readBool(n.text); err == nil {
			return on
		}
		return settingNumber(n.text)
	default:
		return nil
	}
}
