export const mapValues = <Source extends object, Result>(
  source: Source,
  change: (value: Source[keyof Source], key: keyof Source) => unknown,
): Result =>
  Object.fromEntries(Object.entries(source).map(([key, value]) => [key, change(value, key as keyof Source)])) as Result;
