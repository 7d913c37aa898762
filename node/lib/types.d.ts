// The shape of schema.js, and of the values that it describes.

export interface Type {
  /** A scalar's name, or "enum", "struct", "handle", "plugin", "callback" or "method". */
  kind: string;
  /** The declared name of an enum, struct, handle or plug-in. */
  type?: string;
  list?: boolean;
}

export interface Field extends Type {
  /** Its name in JavaScript. */
  name: string;
  /** Its name in the core. */
  wire: string;
  required?: boolean;
  takes?: Type;
  returns?: Type;
}

export interface Operation {
  /** What users call it. */
  name: string;
  arguments: Field[];
  options: Field[];
  returns?: Type;
  yields?: Type;
  /** The field of its result to return in place of the whole. */
  truth?: string;
}

export type Fields = Record<string, unknown>;
export type Callback = (argument?: unknown) => unknown;

/** Makes a struct of its JSON. */
export type Reader = (
  json: Fields,
  fields: Field[],
  decoder: { value(type: Type, json: unknown): unknown },
) => Fields;
