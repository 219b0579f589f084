package spec

import (
	"fmt"
	"reflect"
	"strings"
)

// decoder fills a struct from nodes, by its json tags. Unlike the YAML
// library's decoder it goes on after a problem, keeps scalars as typed, and
// records where each value is.
type decoder struct{ *report }

func decode(r *report, root *node, target any) {
	decoder{r}.value("", root, reflect.ValueOf(target).Elem())
}

func (d decoder) value(path keyPath, n *node, target reflect.Value) {
	d.values[path] = n.at
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	want := kindFor(target.Type())
	switch {
	case n.kind == faultyNode:
		d.faulty[path] = true
	case n.kind == nullNode && want != scalarNode:
	case n.kind == nullNode:
		d.add(path, path.String()+" is empty", "nothing follows the key", "give it a value, or delete the key")
	case n.kind != want:
		d.add(path, fmt.Sprintf("%s is %s", path, n.kind), "it must be "+string(want), shapeAdvice[want])
	case want == scalarNode:
		d.scalar(path, n.text, target)
	case want == listNode:
		d.list(path, n, target)
	case target.Kind() == reflect.Struct:
		d.fields(path, n, target)
	case len(n.entries) == 0:
		// Left nil, which is how it comes back from a revision.
	case target.Type() == reflect.TypeFor[Settings]():
		target.Set(reflect.ValueOf(d.setting(path, n)))
	case target.Type() == reflect.TypeFor[Flags]():
		target.Set(reflect.ValueOf(d.flags(path, n)))
	default:
		d.entries(path, n, target)
	}
}

var shapeAdvice = map[nodeKind]string{
	scalarNode:  "write one value after the key, in quotes if it holds brackets or a colon; put several lines of text under a |",
	listNode:    "write [first, second], or one item a line, each after a dash",
	mappingNode: "write key: value, with a space after the colon, one a line and indented alike",
}

func kindFor(t reflect.Type) nodeKind {
	if _, isScalar := scalarReaders[t]; isScalar {
		return scalarNode
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return mappingNode
	case reflect.Slice:
		return listNode
	default:
		return scalarNode
	}
}

func (d decoder) scalar(path keyPath, text string, target reflect.Value) {
	read, special := scalarReaders[target.Type()]
	if !special {
		target.SetString(text)
		return
	}
	value, err := read(text)
	if err != nil {
		d.wrong(path, text, err.cause, err.fix)
		return
	}
	target.Set(reflect.ValueOf(value))
}

func (d decoder) list(path keyPath, n *node, target reflect.Value) {
	target.Grow(len(n.items))
	target.SetLen(len(n.items))
	for i, item := range n.items {
		if item.kind == nullNode {
			d.values[path.item(i)] = item.at
			d.add(path.item(i), path.item(i).String()+" is empty", "an item of a list needs a value", "fill it in, or delete it")
			continue
		}
		d.value(path.item(i), item, target.Index(i))
	}
}

func (d decoder) entries(path keyPath, n *node, target reflect.Value) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range n.entries {
		value := reflect.New(target.Type().Elem()).Elem()
		if e.value.kind == nullNode && value.Kind() == reflect.String {
			// A label or a tag may be empty.
			value.SetString(e.value.text)
		} else {
			d.value(path.entry(e.key), e.value, value)
		}
		d.values[path.entry(e.key)] = e.at
		target.SetMapIndex(reflect.ValueOf(e.key).Convert(target.Type().Key()), value)
	}
}

func (d decoder) fields(path keyPath, n *node, target reflect.Value) {
	names, indexes := fieldsOf(target.Type())
	var unknown []entry
	for _, e := range n.entries {
		index, known := indexes[e.key]
		if !known {
			unknown = append(unknown, e)
			continue
		}
		field := path.field(e.key)
		d.keys = append(d.keys, typedKey{field, e.at})
		if e.value.kind == nullNode && e.value.text != "" {
			continue // A spelt-out null stands for an absent key.
		}
		d.value(field, e.value, target.Field(index))
		if e.value.kind != scalarNode {
			d.values[field] = e.at
		}
	}
	for _, e := range unknown {
		d.unknownKey(path, e, names)
	}
}

func fieldsOf(t reflect.Type) (names []string, indexes map[string]int) {
	indexes = make(map[string]int, t.NumField())
	for i := range t.NumField() {
		if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name != "" {
			names = append(names, name)
			indexes[name] = i
		}
	}
	return names, indexes
}
