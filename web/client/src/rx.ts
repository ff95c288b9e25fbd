// Imported here alone, because some bundlers keep a peer's import statement once for each file that has one.
export {
  defer,
  filter,
  firstValueFrom,
  fromEvent,
  merge,
  Observable,
  ReplaySubject,
  Subject,
  share,
  skip,
  takeUntil,
  takeWhile,
  timeout,
  timer,
  using,
} from "rxjs";
