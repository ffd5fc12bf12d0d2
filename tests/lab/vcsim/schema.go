// Checks a request's XML against govmomi's types, which are generated from vCenter's WSDL.

package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

const (
	envelopeNamespace = "http://schemas.xmlsoap.org/soap/envelope/"
	instanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"
)

type node struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []node     `xml:",any"`
}

// element is one entry of a type's xsd:sequence.
type element struct {
	name               string
	kind               reflect.Type
	required, repeated bool
}

func lookupType(name string) (reflect.Type, bool) {
	return types.TypeFunc()(name[strings.IndexByte(name, ':')+1:])
}

// checkRequest returns the method's name, even with an error, whenever there is one.
func checkRequest(body []byte) (string, error) {
	var envelope node
	if err := xml.NewDecoder(bytes.NewReader(body)).Decode(&envelope); err != nil {
		return "", err
	}
	at := slices.IndexFunc(envelope.Children, func(n node) bool {
		return n.XMLName == xml.Name{Space: envelopeNamespace, Local: "Body"}
	})
	if at < 0 || len(envelope.Children[at].Children) != 1 {
		return "", errors.New("expected a SOAP body with one method")
	}
	call := envelope.Children[at].Children[0]
	name := call.XMLName.Local
	kind, known := lookupType(name)
	if known && kind.Kind() == reflect.Struct {
		_, known = kind.FieldByName("This")
	}
	if !known || kind.Kind() != reflect.Struct || call.XMLName.Space != "urn:vim25" {
		return name, fmt.Errorf("unable to resolve WSDL method name %s in namespace %q", name, call.XMLName.Space)
	}
	return name, checkChildren(call, kind, name)
}

func sequence(kind reflect.Type) []element {
	if kind.Kind() != reflect.Struct || kind == reflect.TypeOf(time.Time{}) {
		return nil
	}
	var elements []element
	for _, field := range reflect.VisibleFields(kind) {
		name, options, _ := strings.Cut(field.Tag.Get("xml"), ",")
		if name == "" || slices.Contains(strings.Split(options, ","), "attr") {
			continue
		}
		e := element{name: name, kind: field.Type, required: !strings.Contains(options, "omitempty")}
		if e.kind.Kind() == reflect.Slice {
			e.kind, e.repeated = e.kind.Elem(), true
		}
		if e.kind.Kind() == reflect.Pointer {
			e.kind, e.required = e.kind.Elem(), false
		}
		e.required = e.required && !isAny(e.kind)
		elements = append(elements, e)
	}
	return elements
}

func isAny(kind reflect.Type) bool { return kind.Kind() == reflect.Interface && kind.NumMethod() == 0 }

func checkChildren(parent node, kind reflect.Type, path string) error {
	elements, last := sequence(kind), -1
	seen := map[string]bool{}
	for _, child := range parent.Children {
		name := child.XMLName.Local
		at := slices.IndexFunc(elements, func(e element) bool { return e.name == name })
		switch {
		case at < 0:
			return fmt.Errorf("unexpected element tag %q in %s: %s has no such property", name, path, kind.Name())
		case at < last:
			return fmt.Errorf("unexpected element tag %q in %s: it must come before %q", name, path, elements[last].name)
		case at == last && !elements[at].repeated:
			return fmt.Errorf("unexpected element tag %q in %s: it is repeated", name, path)
		}
		last, seen[name] = at, true
		actual, err := actualType(child, elements[at].kind)
		if err != nil {
			return fmt.Errorf("%s.%s: %w", path, name, err)
		}
		if err := checkChildren(child, actual, path+"."+name); err != nil {
			return err
		}
	}
	for _, e := range elements {
		if e.required && !seen[e.name] {
			return fmt.Errorf("required property %q is missing from %s", e.name, path)
		}
	}
	return nil
}

// actualType applies an element's xsi:type to the type that its parent declares for it.
func actualType(n node, declared reflect.Type) (reflect.Type, error) {
	at := slices.IndexFunc(n.Attributes, func(a xml.Attr) bool {
		return a.Name == xml.Name{Space: instanceNamespace, Local: "type"}
	})
	if at < 0 {
		if isAny(declared) {
			return nil, errors.New("an xsd:anyType needs xsi:type")
		}
		if base, ok := lookupType(declared.Name()); ok && declared.Kind() == reflect.Interface {
			return base, nil
		}
		return declared, nil
	}

	name := n.Attributes[at].Value
	actual, known := lookupType(name)
	switch {
	case strings.HasPrefix(name, "xsd:") && (isAny(declared) || len(sequence(declared)) == 0 && declared.Kind() != reflect.Interface):
		return reflect.TypeOf(""), nil
	case !known:
		return nil, fmt.Errorf("unknown xsi:type %q", name)
	case actual == declared, declared.Kind() == reflect.Interface && reflect.PointerTo(actual).Implements(declared):
		return actual, nil
	case actual.Kind() == reflect.Struct:
		if base, ok := actual.FieldByName(declared.Name()); ok && base.Anonymous {
			return actual, nil
		}
	}
	return nil, fmt.Errorf("%s is not a %s", name, strings.TrimPrefix(declared.Name(), "Base"))
}
