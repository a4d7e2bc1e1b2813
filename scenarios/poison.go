package scenarios

import (
	"maps"
	"slices"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// addSchemaViolations adds the most telling defect. If that is a missing field it adds a wrong value too,
// since services tend to notice the two in different places.
func (p *planner) addSchemaViolations(valid draft) {
	for i, name := range []string{"schema violation", "wrong value"} {
		d := valid.withTokenEverywhere()
		all := slices.DeleteFunc(d.codec.Break(d.value), func(broken payload.Broken) bool {
			return slices.ContainsFunc(p.accepted, func(message *contract.Message) bool { return p.fits(message, broken.Value) })
		})
		chosen := slices.IndexFunc(all, func(broken payload.Broken) bool {
			_, present := payload.At(broken.Value, broken.Path)
			return i == 0 || present && len(broken.Path) > 0 && !IsID(broken.Path[0])
		})
		if chosen < i {
			return
		}
		d.value = all[chosen].Value
		probe := d.probe()
		probe.Defect = &Defect{Description: all[chosen].Defect, Location: contract.Location{Part: contract.InPayload, Path: all[chosen].Path}}
		p.addGenerated(p.nameFor(d, name), SchemaViolation, probe)
	}
}

func (p *planner) addMissingHeader(valid draft) {
	required := valid.headerSchema.Required()
	if len(required) == 0 {
		return
	}
	// Leave the correlation id in if another header will do: it is how records are recognised.
	name := required[max(0, slices.IndexFunc(required, func(name string) bool {
		return valid.correlation == nil || !slices.Equal(valid.correlation.Path, []string{name})
	}))]
	d := valid.withTokenEverywhere()
	d.headers = maps.Clone(d.headers)
	delete(d.headers, name)
	probe := d.probe()
	probe.Defect = &Defect{
		Description: "required header " + name + " is missing",
		Location:    contract.Location{Part: contract.InHeader, Path: []string{name}},
	}
	p.addGenerated(p.nameFor(d, "missing header"), MissingHeader, probe)
}

// addWedging adds each kind once for the operation, since bytes that do not parse belong to no message.
func (p *planner) addWedging() {
	var tombstone *Probe
	added := map[string]bool{}
	for index := range Messages(p.Input) {
		d, err := p.envelope(index)
		if err != nil {
			continue
		}
		probe := d.probe()
		probe.Payload = nil
		if tombstone == nil {
			tombstone = new(probe)
		}
		if d.codec == nil {
			continue
		}
		for _, garbled := range d.codec.Garble(Placeholder) {
			if !added[garbled.Name] && !p.anyParses(garbled.Bytes) {
				added[garbled.Name] = true
				probe.Raw, probe.Defect = garbled.Bytes, unparseable()
				if d.message.Registry.Framed {
					probe.Garbled = garbled.Name
				}
				kind := Unparseable
				if garbled.Name == payload.UnknownSchemaID {
					probe.Defect.Description = "the registry has no schema with its id"
					// Only Avro needs the writer's schema, so a reader of the others may rightly accept it.
					if d.message.Payload.Format != contract.Avro {
						kind = UnknownSchema
					}
				}
				p.addGenerated(garbled.Name, kind, probe)
			}
		}
	}
	if tombstone != nil {
		tombstone.Defect = &Defect{Description: "the payload is null", Location: contract.Location{Part: contract.InPayload}, Wedging: true}
		p.addGenerated("tombstone", Tombstone, *tombstone)
	}
}

// anyParses reports whether the channel also carries a format, such as plain text, that takes data.
func (p *planner) anyParses(data []byte) bool {
	return slices.ContainsFunc(p.accepted, func(message *contract.Message) bool {
		codec, err := p.codecs.Payload(message)
		if err != nil {
			return false
		}
		value, err := codec.Decode(data)
		return err == nil && len(codec.Validate(value)) == 0
	})
}

func unparseable() *Defect {
	return &Defect{Description: "the bytes do not parse", Location: contract.Location{Part: contract.InPayload}, Wedging: true}
}
